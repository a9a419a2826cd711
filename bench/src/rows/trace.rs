//! Tracing: whole commands, with and without `whodid run --trace`.

use crate::binary::{output, watched, whodid};
use crate::table::{self, Target};
use crate::timing::{interleaved, settle, timed};
use crate::tree::Tree;
use serde_json::Value;
use std::process::{Command, Stdio};
use std::{fs, time::Duration};

const ROUNDS: usize = 5;

pub fn run() {
    build();
    search();
    unpack();
}

fn build() {
    const UNITS: usize = 40;
    let tree = Tree::plain(0);
    for unit in 0..UNITS {
        let function = |number| {
            format!("void f{unit}_{number}(int n) {{ while (n--) printf(\"%d\", n * {number}); }}\n")
        };
        let source = format!("#include <stdio.h>\n{}", (0..20).map(function).collect::<String>());
        fs::write(tree.work().join(format!("unit{unit}.c")), source).unwrap();
    }
    let rules = "lib.so: $(patsubst %.c,%.o,$(wildcard *.c))\n\tcc -shared -o $@ $^\nCFLAGS = -O2 -fPIC\n";
    fs::write(tree.work().join("Makefile"), rules).unwrap();
    tree.commit();
    let times = compare(&tree, ("rm -f *.o lib.so", "make -s -j2"), UNITS + 1);
    table::row("`--trace` on a C build, 40 files", "untraced", times, Target::Within(1.15));
}

fn search() {
    const SEARCH: &str = "! grep -r missing src";
    let tree = Tree::repository(100_000);
    // The first run of a workspace reads every file. The rows of guarded runs report that.
    shell(traced(&tree), "true");
    let times = compare(&tree, ("true", SEARCH), 0);
    table::row("`--trace` on `grep -r`, 100,000 files", "untraced", times, Target::Within(1.1));
    let times = watched(&tree, || {
        shell(traced(&tree), "true");
        compare(&tree, ("true", SEARCH), 0)
    });
    table::row("the same, with `watch`", "untraced", times, Target::Within(1.1));
}

fn unpack() {
    let (packed, tree) = (Tree::plain(10_000), Tree::repository(1));
    let archive = tree.top().join("files.tar");
    output(Command::new("tar").arg("cf").arg(&archive).arg("-C").arg(packed.work()).arg("src"), b"");
    // With a new store each time, no content is there already. The old folders are only moved
    // away, since ext4 is slow to give out inodes that were just freed.
    let reset = "old=$(mktemp -d -p ..); mv new ../store $old 2>/dev/null; mkdir new";
    let times = compare(&tree, (reset, "tar xf ../files.tar -C new"), 10_000 + 511);
    table::row("`--trace` on `tar x`, 10,000 files", "untraced", times, Target::Within(4.0));
}

/// Times `work` after `reset`, traced and not. The traced run must give so many receipts.
fn compare(tree: &Tree, (reset, work): (&str, &str), receipts: usize) -> [Duration; 2] {
    let time = |wrapper: Command| {
        shell(plain(tree), reset);
        settle();
        timed(|| shell(wrapper, work))
    };
    let ours = |_| {
        let time = time(traced(tree));
        let report: Value =
            serde_json::from_slice(&fs::read(tree.top().join("report.json")).unwrap()).unwrap();
        assert_eq!(report["trace"]["receipts"], receipts);
        time
    };
    interleaved(ROUNDS, ours, |_| time(plain(tree)))
}

fn traced(tree: &Tree) -> Command {
    let mut command = whodid(tree);
    command.args(["run", "--trace", "--report", "../report.json", "--"]).stderr(Stdio::null());
    command
}

fn plain(tree: &Tree) -> Command {
    let mut command = Command::new("env");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).current_dir(tree.work());
    command
}

fn shell(mut wrapper: Command, script: &str) {
    output(wrapper.args(["sh", "-c", script]), b"");
}
