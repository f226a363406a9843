//! The list of models, for `:models` and `hako model list`.

use anyhow::Result;

use crate::{
    event::human_size,
    models::{Store, catalogue},
};

pub fn model_listing() -> Result<String> {
    let store = Store::open()?;
    let installed = store.installed();
    let installed_rows = installed.iter().enumerate().map(|(index, model)| {
        let remark = match Store::describe(&model.files[0]) {
            _ if model.rejected => "failed its self-test".to_owned(),
            Ok(_) if index == 0 => "the default".to_owned(),
            Ok(_) => String::new(),
            Err(error) => format!("unreadable: {error}"),
        };
        [model.name.clone(), human_size(model.size()), remark]
    });
    let cached_rows = store.cached().into_iter().map(|cached| {
        let size = human_size(cached.path.metadata().map_or(0, |file| file.len()));
        let source = cached.source().map_or_else(|| "damaged".to_owned(), |source| format!("from {source}"));
        [cached.name, size, source]
    });
    let on_offer =
        catalogue::entries().iter().filter(|entry| !installed.iter().any(|model| model.name == entry.name));
    let offer_rows = on_offer.map(|entry| [entry.name.clone(), entry.download_size(), entry.licence.clone()]);

    let sections: [(&str, Vec<_>); 3] = [
        ("Installed", installed_rows.collect()),
        ("Converted copies", cached_rows.collect()),
        ("On offer (hako model pull NAME)", offer_rows.collect()),
    ];
    let width =
        sections.iter().flat_map(|(_, rows)| rows).map(|[name, ..]| name.chars().count()).max().unwrap_or(0);
    let section = |(title, rows): &(&str, Vec<[String; 3]>)| {
        let rows = rows.iter().map(|[name, size, remark]| {
            format!("\n  {name:width$}  {size:>7}  {remark}").trim_end().to_owned()
        });
        format!("{title}{}", rows.collect::<String>())
    };
    Ok(sections.iter().filter(|(_, rows)| !rows.is_empty()).map(section).collect::<Vec<_>>().join("\n\n"))
}
