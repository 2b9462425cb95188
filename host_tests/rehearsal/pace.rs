//! `--pace`. A busy machine can only add time, so these test the least that things take.

use super::setup::rehearse;
use crate::support::{Finish, Scratch};

/// The milliseconds that `xclhost run` reports for the upload, the launch and the download of this many words.
fn milliseconds(options: &str, image: &str, words: usize) -> [f64; 3] {
    let script = format!(
        "seq {words} > a.txt; seq 2 2 {} > sum.txt
        $X run add --xclbin {image} a=a.txt b=a.txt n={words} --expect sum=sum.txt --json",
        2 * words
    );
    let report = rehearse(options, &script).exits(0).json();
    ["upload", "run", "download"].map(|phase| report["milliseconds"][phase].as_f64().unwrap())
}

#[test]
fn transfers_and_launches_take_at_least_their_time() {
    // A buffer of 250 kB takes 25 ms on the link, after a latency of 13 ms. Two are uploaded.
    let no_dma = "--platform xilinx_u50_gen3x16_nodma_1_202110_1";
    for (platform, image) in [("", "a.xclbin"), (no_dma, "no-dma.xclbin")] {
        let [upload, run, download] = milliseconds(&format!("--pace=1000 {platform}"), image, 62_500);
        assert!(upload >= 63.0 && run >= 75.0 && download >= 38.0, "{image}: {upload} {run} {download}");
    }
}

#[test]
fn a_paced_launch_can_fail_or_be_left_waiting() {
    let ran = rehearse("--pace --fail launch-error:at=2", "./host a.xclbin events").exits(0);
    assert_eq!(ran.stdout, "right error right right ");
    // The first host is killed in the 750 ms before its launch starts.
    let script = "mkfifo started; ./host a.xclbin hold > started & read thread < started; kill -9 $!; wait
        ./host a.xclbin count";
    rehearse("--pace=10000", script).exits(0).prints(&["count 1, state 4"]);
}

#[test]
fn a_pace_that_cannot_apply_is_refused() {
    for (options, words) in [("--mode hw --pace=0", "from 1 to 10000"), ("--pace", "only --mode hw")] {
        Scratch::new().xclhost(&format!("emulate {options} -- true")).finish().exits(2).says(&[words]);
    }
}
