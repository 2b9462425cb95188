//! `xclhost completions`.

use clap_complete::Shell;
use xclhost::Result;

use crate::output;
use crate::status::{SUCCESS, Status};

#[derive(clap::Args)]
#[command(after_help = "Example: source <(xclhost completions bash)")]
pub struct Args {
    /// The shell to complete for
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn run(self, mut command: clap::Command) -> Result<Status> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "xclhost", &mut script);
        output::print_bytes(&script).map(|()| SUCCESS)
    }
}
