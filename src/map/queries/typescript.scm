(function_declaration name: (_) @name body: (_) @body) @function
(generator_function_declaration name: (_) @name body: (_) @body) @function
(function_signature name: (_) @name) @function
(method_definition name: (_) @name body: (_) @body) @method
(method_signature name: (_) @name) @method
(abstract_method_signature name: (_) @name) @method
(class_declaration name: (_) @name body: (_) @body) @class
(abstract_class_declaration name: (_) @name body: (_) @body) @class
(class name: (_) @name body: (_) @body) @class
(interface_declaration name: (_) @name body: (_) @body) @interface
(enum_declaration name: (_) @name body: (_) @body) @enum
(type_alias_declaration name: (_) @name) @type
(internal_module name: (_) @name body: (_) @body) @module
(module name: (_) @name body: (_) @body) @module

; These are functions or classes if their values are.
(variable_declarator name: (identifier) @name value: (_) @value) @binding
(public_field_definition name: (_) @name value: (_) @value) @binding
(assignment_expression left: (member_expression object: (_) @owner property: (_) @name) right: (_) @value) @binding
(export_statement "default" @name value: (_) @value) @binding
(pair key: (property_identifier) @name value: (_) @value) @binding

(export_statement (_ (variable_declarator name: (identifier) @name) @variable))

(import_statement) @import
((variable_declarator value: (call_expression function: (identifier) @callee)) @import (#eq? @callee "require"))
(comment) @comment
(decorator) @attribute
