//! Batches under a real Slurm, on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;

use super::batch::Batch;
use crate::support::{Finish, Scratch, XCLHOST, eventually, signal};

/// Slurm's and MUNGE's daemons. Dropping this ends them.
struct Cluster<'a> {
    scratch: &'a Scratch,
    daemons: Vec<Child>,
}

impl<'a> Cluster<'a> {
    fn start(scratch: &'a Scratch) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let root = scratch.path("slurm");
        let root = root.display();
        let settings = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={controller}\nSlurmdPort={node}
            SlurmUser=root\nAuthInfo=socket={root}/munge.socket\nStateSaveLocation={root}\nSlurmdSpoolDir={root}
            SlurmctldPidFile={root}/controller.pid\nSlurmdPidFile={root}/node.pid\nMailProg=/bin/true
            ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nSelectType=select/cons_tres
            SelectTypeParameters=CR_CPU\nSlurmdParameters=config_overrides\nSchedulerParameters=batch_sched_delay=0
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2\nPartitionName=all Nodes=node Default=YES\n"
        );
        scratch.write("slurm/slurm.conf", settings.replace("            ", ""));
        scratch.write("slurm/key", (0..64).map(|_| fastrand::u8(..)).collect::<Vec<_>>());
        let mut cluster = Self { scratch, daemons: Vec::new() };
        let files =
            "--socket=slurm/munge.socket --key-file=slurm/key --pid-file=slurm/munge.pid --seed-file=slurm/seed";
        cluster.add(&format!("/usr/sbin/munged --foreground --force {files}"));
        eventually("munge starts", || scratch.path("slurm/munge.socket").exists());
        cluster.add("/usr/sbin/slurmctld -D");
        cluster.add("/usr/sbin/slurmd -D -N node");
        eventually("the node is idle", || cluster.command("sinfo -h -o %t").finish().stdout.trim() == "idle");
        cluster
    }

    fn add(&mut self, line: &str) {
        self.daemons.push(self.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = self.scratch.command(words.next().unwrap());
        command.args(words).env("SLURM_CONF", self.scratch.path("slurm/slurm.conf"));
        command
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        // SIGTERM rather than SIGKILL, so that each daemon ends its own children too.
        while let Some(mut daemon) = self.daemons.pop() {
            signal(daemon.id(), Signal::SIGTERM);
            let _ = daemon.wait();
        }
    }
}

#[test]
fn two_tasks_with_one_killed_and_rerun_give_the_undisturbed_bytes() {
    needs!(XRT, ROOT, SLURM);
    let batch = Batch::new(2000, 1000);
    let (scratch, cluster) = (&batch.scratch, Cluster::start(&batch.scratch));
    scratch.script("task", &format!("echo $$ > pid.$SLURM_PROCID\nexec '{XCLHOST}' {} --json", batch.line));
    let srun = || cluster.command("srun --ntasks 2 --kill-on-bad-exit=0 --output report.%t --error /dev/null ./task");
    let events = |task| serde_json::from_str::<serde_json::Value>(&scratch.read(task)).unwrap()["events"].clone();

    let mut first = srun().stderr(Stdio::null()).spawn().unwrap();
    eventually("task 1 gets somewhere", || batch.done(1) > 0);
    cluster.command("kill -KILL").arg(scratch.read("pid.1").trim()).finish().exits(0);
    assert!(!first.wait().unwrap().success() && !batch.has_output());
    let left = 1000 - batch.done(1);
    assert!(events("report.0") == 1000 && (1..1000).contains(&left));

    srun().finish().exits(0);
    assert_eq!([events("report.0"), events("report.1")], [0, left]);
    batch.check();
    assert!(scratch.path("y.npy.complete").exists());

    // The same as a job array.
    for name in ["y.npy", "total.bin"] {
        std::fs::remove_file(scratch.path(name)).unwrap();
    }
    cluster.command("sbatch --array 5-7:2 --output report.%a --error /dev/null ./task").finish().exits(0);
    eventually("the array ends", || cluster.command("squeue -h").finish().exits(0).stdout.is_empty());
    assert_eq!([events("report.5"), events("report.7")], [1000, 1000]);
    batch.check();

    // Every task is told to restart, and they run one at a time.
    scratch.write("task", scratch.read("task").replace("--json", "--json --restart"));
    std::fs::remove_file(scratch.path("y.npy")).unwrap();
    cluster.command("sbatch --array 1-2%1 --output report.%a --error /dev/null ./task").finish().exits(0);
    eventually("the array ends", || cluster.command("squeue -h").finish().exits(0).stdout.is_empty());
    assert_eq!([events("report.1"), events("report.2")], [1000, 1000]);
    batch.check();
}
