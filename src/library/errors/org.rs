//! Hactar's form for errors: org headings tagged `:error:`.

use super::KnownError;
use crate::markup::{Markup, org};

/// Each with the line of its heading.
pub fn errors(text: &str) -> Vec<(usize, KnownError)> {
    let headings = Markup::Org.headings(text);
    let (mut errors, mut line, mut counted) = (Vec::new(), 1, 0);
    for (index, heading) in headings.iter().enumerate().filter(|(_, heading)| heading.has_tag("error")) {
        line += text[std::mem::replace(&mut counted, heading.start)..heading.start].matches('\n').count();
        let body = &text[heading.body.clone()];
        let property = |name| org::property(body, name).unwrap_or_default().to_owned();
        let part = |name: &str| {
            let mut under = headings[index + 1..].iter().take_while(|under| under.start < heading.end);
            let found = under.find(|under| under.title.trim_suffix(':').eq_ignore_ascii_case(name));
            found.map_or_default(|under| text[under.body.start..under.end].trim().to_owned())
        };
        let block =
            org::blocks(body).into_iter().find(|block| block.language().eq_ignore_ascii_case("error"));
        let (title, code, stack) = (heading.title.to_owned(), property("CODE"), property("STACK"));
        let slug = match property("SLUG") {
            slug if !slug.is_empty() => slug,
            _ => format!("{stack}:{}", if code.is_empty() { &title } else { &code }),
        };
        let message = block.map_or_default(|block| block.text().trim_matches('\n').trim_end().to_owned());
        let (cause, solution) = (part("Cause"), part("Solution"));
        errors.push((line, KnownError { id: 0, slug, title, code, stack, message, cause, solution }));
    }
    errors
}
