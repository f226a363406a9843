(class_declaration name: (_) @name body: (_) @body) @class
(record_declaration name: (_) @name body: (_) @body) @class
(interface_declaration name: (_) @name body: (_) @body) @interface
(annotation_type_declaration name: (_) @name body: (_) @body) @interface
(enum_declaration name: (_) @name body: (_) @body) @enum
(method_declaration name: (_) @name body: (_)? @body) @method
(constructor_declaration name: (_) @name body: (_) @body) @method
(field_declaration (modifiers "static" "final") declarator: (_ name: (_) @name)) @constant
(constant_declaration declarator: (_ name: (_) @name)) @constant

(import_declaration) @import
[(line_comment) (block_comment)] @comment
[(annotation) (marker_annotation)] @attribute
