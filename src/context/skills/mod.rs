//! Skills: Markdown files that are always in the prompt, and folders that the model reads when it needs them.

pub mod install;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::{
    markup::Fields,
    session::part::{Kind, Part},
    tool::guarded,
    words::{clip, squeeze},
    workspace::{
        package,
        shelf::{self, Shelf},
    },
};

const FOLDERS: [&str; 3] = [".hako/skills", ".agents/skills", ".claude/skills"];
const MAIN_FILE: &str = "SKILL.md";
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_CHARACTERS: usize = 1024;
const MAX_LISTED_FILES: usize = 100;

pub struct Skill {
    pub name: String,
    pub description: String,
    /// Its folder, or a flat one's file.
    pub path: PathBuf,
    pub is_flat: bool,
    main_file: PathBuf,
    text: String,
    pub shelf: Shelf,
}

/// Of two with one name, the first stays, so a project's wins.
pub fn load(shelves: &[Shelf], problems: &mut Vec<String>) -> Vec<Skill> {
    let (mut skills, mut names) = (Vec::new(), HashSet::new());
    for shelf in shelves {
        for path in FOLDERS.iter().flat_map(|folder| shelf::entries(&shelf.root.join(folder))) {
            match Skill::open(shelf, &path) {
                Ok(Some(skill)) if names.insert(skill.name.to_lowercase()) => skills.push(skill),
                Ok(_) => {}
                Err(error) => problems.push(format!("a skill is left out: {error:#}")),
            }
        }
    }
    skills
}

pub fn find<'a>(skills: &'a [Skill], name: &str) -> Result<&'a Skill> {
    let by_path = || skills.iter().find(|skill| skill.path.file_name() == Some(name.as_ref()));
    skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name)).or_else(by_path).with_context(|| {
        let names: Vec<_> = skills.iter().map(|skill| &*skill.name).collect();
        let others = if names.is_empty() { "none".into() } else { clip(&names.join(", "), 500, "…") };
        format!("there is no skill {name:?}; there are {others}")
    })
}

/// `invitation` goes above the list of folders. Without one, the model could not read them.
pub fn parts(skills: &[Skill], invitation: Option<&str>) -> Vec<Part> {
    let (flat, folders): (Vec<_>, Vec<_>) = skills.iter().partition(|skill| skill.is_flat);
    let list: String =
        folders.iter().map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
    let index = invitation.filter(|_| !list.is_empty());
    let index =
        index.map(|invitation| Part::new(Kind::Skills.key("skills"), format!("{invitation}{list}\n")));
    flat.iter().map(|skill| Part::new(Kind::Skill.key(&skill.name), &skill.text)).chain(index).collect()
}

impl Skill {
    /// `None` if that is no skill at all.
    pub fn open(shelf: &Shelf, path: &Path) -> Result<Option<Self>> {
        let (stem, own_name) =
            (shelf::markdown_stem(path), path.file_name().unwrap_or_default().to_string_lossy());
        // The original hako also takes `X/X.md`.
        let in_folder =
            || shelf::find(path, MAIN_FILE).or_else(|| shelf::find(path, &format!("{own_name}.md")));
        let main_file = stem.map(|_| path.to_owned()).or_else(in_folder);
        let Some(main_file) = main_file.filter(|_| !own_name.starts_with(".new-")) else { return Ok(None) };
        let text = shelf.read(&main_file)?;
        let (fields, body) = match Fields::of(&text) {
            Err(_) if stem.is_some() => (Fields::default(), &*text),
            read => read.with_context(|| shelf.name(&main_file))?,
        };
        let description =
            squeeze(&fields.text("description").map_or_else(|| first_paragraph(body), String::from));
        ensure!(stem.is_some() || !description.is_empty(), "{} has no description", shelf.name(&main_file));
        let longest = description.char_indices().nth(MAX_DESCRIPTION_CHARACTERS);
        Ok(Some(Self {
            name: clip(&squeeze(stem.or(fields.text("name")).unwrap_or(&own_name)), 2 * MAX_NAME_BYTES, ""),
            description: clip(&description, longest.map_or(usize::MAX, |(at, _)| at), "…"),
            path: path.into(),
            is_flat: stem.is_some(),
            main_file,
            text,
            shelf: shelf.clone(),
        }))
    }

    pub fn mentions(&self, word: &str) -> bool {
        format!("{} {}", self.name, self.text).to_lowercase().contains(&word.to_lowercase())
    }

    /// Its instructions and a list of its files, or else one of those files.
    pub fn read(&self, file: Option<&str>) -> Result<String> {
        let Some(file) = file.filter(|file| !["", "."].contains(file)) else { return self.body() };
        let (folder, outside) =
            (self.shelf.check(&self.path)?, || format!("the skill {} has no file {file}", self.name));
        // One answer for what is outside and what is missing, so that neither tells of the other.
        let real = folder.join(file).canonicalize().ok().filter(|real| real.starts_with(&folder));
        let real = real.filter(|real| real.is_file()).with_context(outside)?;
        let name = real.trim_prefix(&folder);
        ensure!(!name.starts_with(".git") && !guarded::has_a_secret_name(name), "{file} may hold secrets");
        self.shelf.read(&real)
    }

    fn body(&self) -> Result<String> {
        let text = self.shelf.read(&self.main_file)?;
        if self.is_flat {
            return Ok(text);
        }
        let folder = self.shelf.check(&self.path)?;
        let names =
            package::files(&folder).flatten().map(|file| file.trim_prefix(&folder).display().to_string());
        let mut names: Vec<_> =
            names.filter(|name| !self.main_file.ends_with(name)).take(MAX_LISTED_FILES + 1).collect();
        if let Some(last) = names.get_mut(MAX_LISTED_FILES) {
            *last = "and more".into();
        }
        let files =
            if names.is_empty() { String::new() } else { format!("\nIts files:\n{}\n", names.join("\n")) };
        Ok(format!("{}\n{files}", Fields::of(&text)?.1.trim()))
    }

    /// Where it departs from the Agent Skills specification. hako itself puts up with all of these.
    pub fn flaws(&self) -> Vec<&'static str> {
        let fields = Fields::of(&self.text).map_or_default(|(fields, _)| fields);
        let (name, length) =
            (fields.text("name"), |key| fields.text(key).map_or(0, |text| text.chars().count()));
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
        let is_sound = |name: &str| name.len() <= MAX_NAME_BYTES && name.split('-').all(is_word);
        let flaws = [
            (!self.main_file.ends_with(MAIN_FILE), "its file is not called SKILL.md"),
            (name.is_none(), "its front matter has no name"),
            (!name.is_none_or(is_sound), "a name has up to 64 of a-z, 0-9 and single hyphens between them"),
            (name.is_some_and(|name| !self.path.ends_with(name)), "its name is not its folder's"),
            (length("description") == 0, "its front matter has no description"),
            (length("description") > MAX_DESCRIPTION_CHARACTERS, "its description has over 1,024 characters"),
            (length("compatibility") > 500, "its compatibility has over 500 characters"),
        ];
        flaws.into_iter().filter_map(|(holds, flaw)| (holds && !self.is_flat).then_some(flaw)).collect()
    }
}

/// Past any headings.
fn first_paragraph(body: &str) -> String {
    let is_text = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    body.lines().skip_while(|line| !is_text(line)).take_while(is_text).collect::<Vec<_>>().join(" ")
}
