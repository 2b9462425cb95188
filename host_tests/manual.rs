//! The manual's links lead somewhere, and its lists agree with the code. `make test-guides` runs its commands.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{files_in, source};

const CODE: [&str; 6] = ["src", "crates", "hw", "emconfig", "examples", "scripts"];

/// Every file below a directory. Links to directories are not followed.
fn files_below(directory: &Path) -> Vec<PathBuf> {
    let below = |path: PathBuf| if path.is_dir() && !path.is_symlink() { files_below(&path) } else { vec![path] };
    files_in(directory).into_iter().flat_map(below).collect()
}

/// The text files below these directories, with their contents.
fn texts_in(directories: &[&str]) -> Vec<(PathBuf, String)> {
    let files = directories.iter().flat_map(|directory| files_below(&source(directory)));
    files.filter_map(|path| fs::read_to_string(&path).ok().map(|text| (path, text))).collect()
}

fn pages() -> Vec<PathBuf> {
    let files = files_in(source("")).into_iter().chain(files_below(&source("docs")));
    files.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect()
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    format!("\n{}", fs::read_to_string(page).unwrap()).split("\n```").step_by(2).collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &str| {
        let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// The file and the anchor, which may be empty, of each link that stays in the repository.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let text: String = prose(page).split('`').step_by(2).collect();
    let targets = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
    let link = |target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        (if file.is_empty() { page.to_owned() } else { page.with_file_name(file) }, anchor.to_owned())
    };
    targets.filter(|target| !target.contains("://")).map(link).collect()
}

#[test]
fn every_link_has_its_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for (file, anchor) in links(&page) {
            if !file.exists() || !(anchor.is_empty() || anchors(&file).contains(&anchor)) {
                broken.push(format!("{}: {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}

#[test]
fn every_page_is_in_the_readme_or_in_the_list_of_reference_pages() {
    let lists = ["README.md", "docs/reference/README.md"].map(source);
    let listed: Vec<PathBuf> = lists.iter().flat_map(|list| links(list)).map(|link| link.0).collect();
    for page in pages() {
        assert!(lists.contains(&page) || listed.contains(&page), "{} is not listed", page.display());
    }
}

#[test]
fn every_page_that_the_code_names_exists() {
    for (path, text) in texts_in(&[&CODE[..], &["host_tests"]].concat()) {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"/.-_".contains(letter));
        for word in words.map(|word| word.trim_end_matches('.')) {
            let is_page = word.starts_with("docs/") && word.ends_with(".md");
            assert!(!is_page || source(word).exists(), "{} names {word}", path.display());
        }
    }
}

/// The names of variables that stand between two of `quote`. The tests' own are left out.
fn variables(text: &str, quote: char) -> BTreeSet<String> {
    let start = format!("{quote}XCLHOST_");
    let ends = text.split(&start).skip(1).filter_map(|rest| rest.split_once(quote)).map(|parts| parts.0);
    let is_name =
        |end: &&str| end.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    ends.filter(is_name).filter(|end| !end.starts_with("TEST_")).map(|end| format!("XCLHOST_{end}")).collect()
}

#[test]
fn the_table_of_variables_has_exactly_those_in_the_code() {
    let is_code = |path: &Path| path.extension().is_some_and(|ending| ending != "toml");
    let code = texts_in(&CODE).into_iter().filter(|(path, _)| is_code(path));
    let in_code: BTreeSet<String> = code.flat_map(|(_, text)| variables(&text, '"')).collect();
    let page = fs::read_to_string(source("docs/reference/variables.md")).unwrap();
    let first_cells = page.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    let in_table: BTreeSet<String> = first_cells.flat_map(|cell| variables(cell, '`')).collect();
    assert!(in_table.contains("XCLHOST_STRICT"));
    let different: Vec<_> = in_code.symmetric_difference(&in_table).collect();
    assert!(different.is_empty(), "these are only in the code, or only in docs/reference/variables.md: {different:?}");
}

#[test]
fn the_table_of_commands_has_every_subcommand() {
    let page = fs::read_to_string(source("docs/reference/commands.md")).unwrap();
    for line in fs::read_to_string(source("host_tests/fixtures/commands.txt")).unwrap().lines() {
        let name = line.split(' ').next().unwrap();
        assert!(page.contains(&format!("| [`{name}`](")), "{name} is not in docs/reference/commands.md");
    }
}
