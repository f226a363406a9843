(function_definition declarator: (_) @declarator body: (_) @body) @function
(declaration declarator: (_) @declarator) @prototype
(type_definition declarator: (_) @declarator) @type
(struct_specifier name: (_) @name body: (_) @body) @struct
(union_specifier name: (_) @name body: (_) @body) @struct
(enum_specifier name: (_) @name body: (_) @body) @enum
(preproc_function_def name: (_) @name value: (_)? @body) @macro
; One with no value is most often an include guard.
(preproc_def name: (_) @name value: (_)) @constant

(preproc_include) @import
(comment) @comment
