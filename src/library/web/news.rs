//! Hacker News, through its own API.

use std::thread;

use anyhow::Result;
use serde::Deserialize;

use super::{JSON, json};
use crate::{config::variable, library::text};

const API: &str = "https://hacker-news.firebaseio.com/v0";
const DISCUSSION: &str = "https://news.ycombinator.com/item?id=";
/// Each story takes a request.
const AT_ONCE: usize = 13;

#[derive(Clone, Copy)]
pub enum Stories {
    Top,
    Newest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    id: u64,
    title: String,
    url: String,
    by: String,
    score: i64,
    /// Comments. A job has none.
    descendants: i64,
    deleted: bool,
    dead: bool,
}

/// A numbered list in Markdown.
pub fn stories(which: Stories, limit: usize) -> Result<String> {
    let api = variable("HAKO_HN_URL").unwrap_or_else(|| API.into());
    let api = api.trim_end_matches('/');
    let list = match which {
        Stories::Top => "topstories",
        Stories::Newest => "newstories",
    };
    let ids: Vec<u64> = json(&format!("{api}/{list}.json"), JSON)?;
    let (mut items, mut left) = (Vec::new(), &ids[..]);
    while let Some(ids) =
        left.split_off(..AT_ONCE.min(limit - items.len()).min(left.len())).filter(|ids| !ids.is_empty())
    {
        let answers: Result<Vec<Option<Item>>> = thread::scope(|scope| {
            let ask = |id| scope.spawn(move || json(&format!("{api}/item/{id}.json"), JSON));
            let asked: Vec<_> = ids.iter().map(ask).collect();
            asked.into_iter().map(|answer| answer.join().expect("a request does not panic")).collect()
        });
        // The newest may be listed before they can be read.
        items.extend(answers?.into_iter().flatten().filter(|item| !item.deleted && !item.dead));
    }
    let entry = |(number, item): (usize, Item)| {
        let discussion = format!("{DISCUSSION}{}", item.id);
        let story =
            text::link(&text::escape(&item.title), if item.url.is_empty() { &discussion } else { &item.url });
        let comments = text::link(&format!("{} comments", item.descendants), &discussion);
        format!("{number}. {story}: {} points, by {}, {comments}\n", item.score, text::line(&item.by))
    };
    Ok((1..).zip(items).map(entry).collect())
}
