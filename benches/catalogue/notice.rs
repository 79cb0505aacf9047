//! The time that `status --format notice` adds to the start of a tool's session.

use std::fs;

use crate::inputs::{prose, write};
use crate::timing::{Bench, Cost, REMOTE};

const SKILLS: usize = 100;
const NOTICE: &str = "agent status --format notice";
const ROUNDS: usize = 41;

pub fn measure() {
    let bench = Bench::new();
    let commit = ["git -C source add -A", "git -C source commit -qm release"];
    let append = |path: String, line: &str| {
        let text = fs::read_to_string(bench.path(&path)).expect("it was written");
        write(&bench.path(&path), &(text + line));
    };
    let report = |state: &str| {
        let cost = Cost::of_rounds((0..ROUNDS).map(|_| bench.time(&[NOTICE])));
        println!(
            "{SKILLS} skills, {state:24}{:6.1} ms",
            cost.seconds * 1000.0
        );
    };

    for number in 0..SKILLS {
        let folder = bench.path(&format!("source/skills/s{number}"));
        let front = format!("---\nname: s{number}\ndescription: A skill.\n---\n");
        write(
            &folder.join("SKILL.md"),
            &(front + &prose(number, 400) + "\n"),
        );
        write(&folder.join("reference.md"), &(prose(number, 300) + "\n"));
    }
    bench.time(&["git init -qb main source"]);
    bench.time(&commit);
    bench.time(&[&format!(
        "agent install git+{REMOTE}/source --pick * --for claude"
    )]);
    report("nothing changed");

    for number in (0..SKILLS).step_by(10) {
        append(
            format!(".claude/skills/s{number}/SKILL.md"),
            "\nAsk first.\n",
        );
    }
    report("ten edited");
    assert_eq!(bench.output(NOTICE), "");

    for number in (0..SKILLS).step_by(20) {
        append(format!("source/skills/s{number}/reference.md"), "\nMore.\n");
    }
    bench.time(&commit);
    bench.time(&["agent status --refresh"]);
    report("and five updates wait");
    assert!(bench.output(NOTICE).contains("Updates wait"));
}
