(function_definition name: (_) @name body: (_) @body) @function
(class_definition name: (_) @name body: (_) @body) @class
(type_alias_statement left: (_) @name) @type
(module (expression_statement (assignment left: (identifier) @name) @variable))

(block . (expression_statement (string (string_content) @docstring)))
[(import_statement) (import_from_statement)] @import
(comment) @comment
(decorator) @attribute
