(function_item name: (_) @name body: (_) @body) @function
(function_signature_item name: (_) @name) @function
(struct_item name: (_) @name body: (field_declaration_list)? @body) @struct
(union_item name: (_) @name body: (_) @body) @struct
(enum_item name: (_) @name body: (_) @body) @enum
(trait_item name: (_) @name body: (_) @body) @trait
(type_item name: (_) @name) @type
(mod_item name: (_) @name body: (_) @body) @module
(macro_definition name: (_) @name) @macro
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @variable
(impl_item type: (_) @name body: (_) @body) @impl

; Macros such as `cfg_if!` wrap ordinary items.
(source_file (macro_invocation (token_tree) @items))
(declaration_list (macro_invocation (token_tree) @items))

(use_declaration) @import
[(line_comment) (block_comment)] @comment
(attribute_item) @attribute
