//! The command alone, away from the checkout, and on a machine that is badly set up.

use std::fs;
use std::process::Stdio;

use crate::support::{Finish, Scratch, XCLHOST, files_in, source, words};

#[test]
fn an_unprivileged_user_with_a_space_in_their_home_can_start_two_at_once() {
    needs!(XRT, ROOT);
    let scratch = Scratch::new();
    scratch.write("k.cpp", "#include <hls_stream.h>\nvoid k(const int *x, int *y) { *y = 6 * *x; }");
    scratch.write("x.txt", "7");
    let home = scratch.path("Ada Lovelace");
    fs::create_dir(&home).unwrap();
    scratch.command("chown").arg("65534").args([&home, &scratch.path("tmp")]).finish().exits(0);
    scratch.as_nobody("--version").finish().exits(0);
    let script = r#"
        if touch here; then exit 9; fi
        ./xclhost validate --device card --size 100
        ./xclhost build k.cpp --kernel k -o "$HOME/$0.xclbin"
        ./xclhost run k --xclbin "$HOME/$0.xclbin" x=x.txt --out y="$HOME/$0.txt"
        ./xclhost emulate -- ./xclhost devices
        cat "$HOME/$0.txt""#;
    let session = |name| {
        let mut shell = scratch.command("setpriv");
        shell.args(["--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-ec", script, name]);
        shell.env("HOME", &home).env("USER", "nobody").env_remove("POCL_CACHE_DIR");
        shell.finish().exits(0).prints(&["5 passed", "emulated card 0", "\n42\n"]);
    };
    std::thread::scope(|scope| {
        for name in ["a", "b"] {
            scope.spawn(move || session(name));
        }
    });
    assert_eq!(files_in(scratch.path("tmp")).len(), 0);
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    needs!(XRT, NAMESPACES);
    let scratch = Scratch::new();
    scratch.image("k.xclbin", "", "");
    scratch.write("a.bin", words(0..65_536));
    scratch.write("k.cpp", "void k(int *y) {}");
    fs::create_dir(scratch.path("full")).unwrap();
    let add = "run add --xclbin k.xclbin a=a.bin:u32:64x1024 b=a.bin:u32:64x1024 n=1024 --out sum";
    for (line, status) in [
        ("$0 build k.cpp --kernel k -o full/old".to_owned(), 3),
        (format!("$0 {add}=full/old"), 3),
        (format!("$0 {add}=full/old --batch"), 3),
        (format!("TMPDIR=$PWD/full $0 {add}=sum.bin"), 3),
        ("TMPDIR=$PWD/full $0 build k.cpp --kernel k -o k2.xclbin".to_owned(), 3),
        ("$0 inspect k.xclbin > /dev/full".to_owned(), 3),
        (format!("XDG_CACHE_HOME=$PWD/full $0 {add}=sum.bin"), 0),
    ] {
        let fill = "mount -t tmpfs -o size=8k,mode=700 none full; echo old > full/old";
        let script = format!("{fill}; {line}; status=$?; cat full/old; exit $status");
        let ran = scratch.command("unshare").args(["-rm", "sh", "-c", &script, XCLHOST]).finish();
        ran.exits(status).prints(&["old\n"]).says(if status == 0 { &[] } else { &["No space left on device"] });
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.image("k.xclbin", "", "");
    let run = "run count --xclbin k.xclbin --out out=n.txt:u32:1 -v";
    for line in ["inspect k.xclbin", "schema", "manual", "completions bash", "devices --json", run] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = scratch.xclhost(line).stdout(writer.try_clone().unwrap()).stderr(Stdio::from(writer)).status();
        assert_eq!(ended.unwrap().code(), Some(0), "{line}");
    }
    assert_eq!(scratch.read("n.txt"), "1\n");
}

#[test]
fn bash_completes_subcommands_and_options() {
    let script = r#"source <("$0" completions bash)
        complete_last() { COMP_WORDS=(xclhost "$@"); COMP_CWORD=$#; _xclhost xclhost "${@: -1}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"; }
        complete_last insp; complete_last run --bat"#;
    assert_eq!(
        Scratch::new().command("bash").args(["-c", script, XCLHOST]).finish().exits(0).stdout,
        "inspect\n--batch\n"
    );
}

/// Users' scripts rely on these options. Lines may be added to `fixtures/commands.txt`, but none removed.
#[test]
fn the_manual_has_exactly_the_recorded_commands_and_options() {
    let page = Scratch::new().xclhost("manual").finish().exits(0).stdout.replace("\\-", "-");
    let section = |text: &str| {
        let options = text.split(".TP\n").skip(1).flat_map(|entry| entry.lines().next().unwrap().split("\\fB").skip(1));
        let options = options.map(|bold| bold.split('\\').next().unwrap());
        let own = options.filter(|option| !["-v", "--verbose", "-h", "--help"].contains(option));
        [text.split('"').next().unwrap()].into_iter().chain(own).collect::<Vec<_>>().join(" ") + "\n"
    };
    let found: String = page.split(".SH \"xclhost ").skip(1).map(section).collect();
    let record = fs::read_to_string(source("host_tests/fixtures/commands.txt")).unwrap();
    assert!(found == record, "if options were only added, make host_tests/fixtures/commands.txt:\n{found}");
}
