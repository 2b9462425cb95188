//! The tutorial, and the README's part of it, do what they say.

use std::fs;
use std::path::Path;

use super::numpy;
use crate::support::{Finish, Scratch, XCLHOST, assert_has, files_in, source};

#[test]
fn every_block_runs_and_prints_what_is_shown_with_numpy() {
    needs!(XRT, PYTHON);
    let scratch = Scratch::new();
    for file in files_in(source("examples/fir")) {
        fs::copy(&file, scratch.path(file.file_name().unwrap())).unwrap();
    }
    let path = format!("{}:{}", Path::new(XCLHOST).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let page = fs::read_to_string(source("docs/tutorial.md")).unwrap();
    let (mut scripts, mut printed) = (Vec::new(), String::new());
    for (language, text) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match language {
            "sh" => {
                let ran = scratch.command("sh").args(["-ec", text]).env("PATH", &path).finish().exits(0);
                assert!(!scripts.is_empty() || !ran.stderr.contains("warning"), "{ran:?}");
                printed = ran.stderr + &ran.stdout;
                scripts.push(text);
            }
            "python" => numpy(&scratch, text),
            "text" => assert_has(&printed, &text.lines().collect::<Vec<_>>()),
            _ => {}
        }
    }
    assert_eq!(scripts.len(), 3);
    assert_has(&fs::read_to_string(source("README.md")).unwrap(), &[scripts[0]]);
}
