//! Checks that every relative link in the manual leads to a file, and to a heading of it.

use std::{fs, path::Path};

use evershard_assets::Assets;

/// The anchor of each heading, as GitHub makes it.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    let headings = page.lines().filter(|line| line.starts_with('#'));
    headings.map(move |line| {
        line.replace(is_dropped, "")
            .trim()
            .replace(' ', "-")
            .to_lowercase()
    })
}

#[test]
fn every_relative_link_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = Assets::folder(root).list("docs");
    pages.retain(|page| page.ends_with(".md"));
    assert!(pages.len() > 20, "{pages:?}");
    pages.extend(
        [
            "README.md",
            "CHANGELOG.md",
            "CONTRIBUTING.md",
            "SECURITY.md",
        ]
        .map(String::from),
    );
    let mut broken = Vec::new();
    for page in pages {
        let text = fs::read_to_string(root.join(&page)).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', ' ']).next());
        for link in links.filter(|link| !link.contains(':')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => root.join(&page),
                _ => root.join(&page).with_file_name(file),
            };
            let has_anchor = |text: String| anchors(&text).any(|it| it == anchor);
            if !(target.exists() && anchor.is_empty()
                || fs::read_to_string(target).is_ok_and(has_anchor))
            {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
