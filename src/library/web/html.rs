//! A page's main content, as Markdown.

use anyhow::{Result, ensure};
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{HandlerResult, Handlers},
    node::{Node, Tree},
    options::{BulletListMarker, NestingDepthLimit, Options},
};

use crate::{
    library::{source::extension, text},
    net,
    words::is_among,
};

/// The converter recurses.
const MAX_DEPTH: usize = 200;
/// The parser's time grows with the square of this.
const MAX_UNCLOSED: usize = 5000;
const NEED_NO_END: &str =
    "area base br col dd dt embed hr img input li link meta option p source td th tr track wbr";
const NEVER_CONTENT: &str =
    "head script style noscript template svg canvas iframe nav footer button select dialog";
const CONTAINERS: &str = "div section aside header form ul ol span p a table";
const SURROUNDING_ROLES: &str = "navigation banner contentinfo complementary search";
const SURROUNDING_CLASSES: &str = "sidebar navbar breadcrumb breadcrumbs headerlink";

pub fn is_named(file: &str) -> bool {
    matches!(&*extension(file), "html" | "htm")
}

/// Refuses a page that would take minutes to parse.
pub fn check(html: &str) -> Result<()> {
    let mut unclosed = 0usize;
    for (tag, _) in html.split('<').filter_map(|rest| rest.split_once('>')) {
        let name = tag.trim_prefix('/').split(char::is_whitespace).next().unwrap_or_default().to_lowercase();
        if name.starts_with(char::is_alphabetic) && !tag.ends_with('/') && !is_among(NEED_NO_END, &name) {
            unclosed = if tag.starts_with('/') { unclosed.saturating_sub(1) } else { unclosed + 1 };
        }
        ensure!(unclosed <= MAX_UNCLOSED, "its HTML is nested over {MAX_UNCLOSED} deep");
    }
    Ok(())
}

pub fn parse(html: &str) -> Tree {
    HtmlToMarkdown::new().html_to_tree(html).expect("any text is HTML")
}

/// The elements under `root` with this tag, in order.
pub fn elements<T>(root: &Node, tag: &str, mut read: impl FnMut(&Node) -> Option<T>) -> Vec<T> {
    let mut found = Vec::new();
    root.find(|node| {
        found.extend(node.tag_name().filter(|own| *own == tag).and_then(|_| read(node)));
        false
    });
    found
}

fn has(node: &Node, attribute: &str, list: &str) -> bool {
    node.attr(attribute).is_some_and(|value| value.split_whitespace().any(|word| is_among(list, word)))
}

fn is_main(node: &Node) -> bool {
    (node.tag_name() == Some("main") || has(node, "role", "main")) && node.attr("hidden").is_none()
}

fn is_surrounding(node: &Node) -> bool {
    let is_of_the_page = matches!(node.tag_name(), Some("header" | "aside"))
        && !std::iter::successors(node.parent(), Node::parent)
            .any(|outer| is_main(&outer) || matches!(outer.tag_name(), Some("article" | "section")));
    (is_of_the_page && node.find(|inner| inner.tag_name() == Some("h1")).is_none())
        || node.attr("hidden").is_some_and(|value| &*value != "until-found")
        || has(node, "aria-hidden", "true")
        || has(node, "role", SURROUNDING_ROLES)
        || has(node, "class", SURROUNDING_CLASSES)
}

/// With an `address`, links are made absolute.
pub fn to_markdown(html: &str, address: Option<&str>) -> String {
    let tree = parse(html);
    let root = tree.root();
    let given = elements(&root, "base", |base| Some(base.attr("href")?.to_string()));
    let base =
        address.and_then(|address| net::resolve(address, given.first().map_or(address, String::as_str)).ok());
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Omit(MAX_DEPTH),
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(NEVER_CONTENT.split(' ').collect())
        .add_handler(vec!["a", "img"], move |handlers: &dyn Handlers, element: &Element| {
            link(handlers, element, base.as_deref())
        })
        .add_handler(CONTAINERS.split(' ').collect(), |handlers: &dyn Handlers, element: &Element| {
            if is_surrounding(element.node) { None } else { handlers.fallback(element) }
        })
        .build();
    let has_one_article = elements(&root, "article", |_| Some(())).len() == 1;
    let main = root
        .find(is_main)
        .or_else(|| root.find(|node| has_one_article && node.tag_name() == Some("article")));
    let content = converter.convert(main.as_ref().unwrap_or(&root)).expect("what is too deep is left out");
    let titles = elements(&root, "title", |title| Some(text::line(&title.first_child()?.text()?)));
    let title = titles.first().filter(|_| !content.lines().any(|line| line.starts_with("# ")));
    text::clean(&format!("{}{}\n", title.map_or_default(|title| format!("# {title}\n\n")), content.trim()))
}

fn link(handlers: &dyn Handlers, element: &Element, base: Option<&str>) -> Option<HandlerResult> {
    let is_image = element.tag == "img";
    let target = element
        .node
        .attr(if is_image { "src" } else { "href" })
        .map_or_default(|target| target.trim().to_owned());
    let content = match is_image {
        true => text::line(&element.node.attr("alt")?),
        false => handlers.walk_children_content(element.node, element.context),
    };
    let is_local =
        target.is_empty() || ["#", "javascript:", "data:"].iter().any(|start| target.starts_with(start));
    // Headings end in a link to themselves, which is a mark and no word.
    if content.trim().is_empty()
        || (target.starts_with('#') && ["¶", "§", "#", r"\#", "\u{200B}"].contains(&content.trim()))
    {
        return None;
    }
    if is_local || element.context.literal || content.trim().contains("\n\n") {
        return Some(content.into());
    }
    let target = base.and_then(|base| net::resolve(base, &target).ok()).unwrap_or(target);
    let (before, after) = (content.starts_with(' ').then_some(" "), content.ends_with(' ').then_some(" "));
    let mark = if is_image { "!" } else { before.unwrap_or_default() };
    Some(format!("{mark}{}{}", text::link(&content, &target), after.unwrap_or_default()).into())
}
