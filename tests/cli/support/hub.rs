//! A Hugging Face hub with one repository, and faults to order.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    Sandbox,
    http::{response, serve},
};

#[derive(Default)]
pub struct Behaviour {
    /// No byte past two thirds of a file is ever sent.
    pub breaks: bool,
    pub ignores_range: bool,
    pub alters_a_byte: bool,
    pub claimed_size: Option<u64>,
    /// The first byte asked for in each download.
    pub asked_from: Vec<usize>,
}

pub fn files_of(folder: impl AsRef<Path>) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(folder).unwrap().flatten().filter(|entry| entry.path().is_file());
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

pub fn start(repository: &'static str, files: Vec<(String, Vec<u8>)>) -> (Arc<Mutex<Behaviour>>, Sandbox) {
    let behaviour = Arc::new(Mutex::new(Behaviour::default()));
    let shared = Arc::clone(&behaviour);
    let address = serve(move |request| {
        let mut behaviour = shared.lock().unwrap();
        if request.path.starts_with(&format!("/api/models/{repository}/tree/main")) {
            let entry = |(path, bytes): &(String, Vec<u8>)| {
                let size = behaviour.claimed_size.unwrap_or(bytes.len() as u64);
                json!({ "type": "file", "path": path, "size": size, "lfs": { "oid": hex::encode(Sha256::digest(bytes)) } })
            };
            return response(200, "", json!(files.iter().map(entry).collect::<Vec<_>>()).to_string());
        }
        if let Some(name) = request.path.strip_prefix(&format!("/{repository}/resolve/main")) {
            return response(302, &format!("Location: /storage{name}\r\n"), "");
        }
        let Some((_, bytes)) = files.iter().find(|(name, _)| request.path == format!("/storage/{name}"))
        else {
            return response(403, "", "");
        };
        let asked =
            request.headers.get("range").map_or(0, |range| range[6..range.len() - 1].parse().unwrap());
        behaviour.asked_from.push(asked);
        let (from, length) = (if behaviour.ignores_range { 0 } else { asked }, bytes.len());
        let range = format!("Content-Range: bytes {from}-{}/{length}\r\n", length - 1);
        let mut reply =
            if from == 0 { response(200, "", bytes) } else { response(206, &range, &bytes[from..]) };
        *reply.last_mut().unwrap() ^= u8::from(behaviour.alters_a_byte);
        reply.truncate(reply.len() - if behaviour.breaks { length / 3 } else { 0 });
        reply
    });
    (behaviour, Sandbox::new().with("HF_ENDPOINT", &address))
}
