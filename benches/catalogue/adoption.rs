//! The processor time of `adopt --all`, for the skills of one repository.

use serde_json::{Map, json};

use crate::inputs::{prose, write};
use crate::timing::{Bench, REMOTE};

const SKILLS: usize = 300;
/// Each commit adds or changes one skill in this many.
const STRIDE: usize = 10;
const RELEASES: usize = 3;

pub fn measure() {
    for (copies, has_hashes) in [("recorded trees", true), ("no recorded base", false)] {
        let bench = Bench::new();
        install_copies(&bench, has_hashes);
        let cost = bench.time(&["agent adopt --all"]);
        let seconds = bench.processor_time();
        println!("{SKILLS} skills, {copies:18}{cost}   {seconds:.2} s of processor time");
        let adopted = bench.output("agent list");
        assert_eq!(adopted.lines().count(), SKILLS + 1, "{adopted}");
    }
}

/// Publishes three releases of each skill, and copies one as `npx skills` does. Two copies in three are stale, and one
/// in seven is edited.
fn install_copies(bench: &Bench, has_hashes: bool) {
    bench.time(&[
        "git init -qb main source",
        "git -C source config uploadpack.allowFilter true",
    ]);
    let mut locked = Map::new();
    for commit in 0..RELEASES * STRIDE {
        let release = commit / STRIDE;
        let changed = (commit % STRIDE..SKILLS).step_by(STRIDE);
        for number in changed.clone() {
            let folder = bench.path(&format!("source/skills/s{number}"));
            write(&folder.join("SKILL.md"), &skill(number, release));
            write(&folder.join("reference.md"), &prose(number, 300));
        }
        bench.time(&["git -C source add -A", "git -C source commit -qm release"]);
        for number in changed.filter(|number| number % RELEASES == release) {
            let path = format!("skills/s{number}");
            let copy = bench.path(".agents").join(&path);
            let edit = if number % 7 == 0 { "Ask first.\n" } else { "" };
            write(&copy.join("SKILL.md"), &(skill(number, release) + edit));
            write(&copy.join("reference.md"), &prose(number, 300));
            let tree = bench.output(&format!("git -C source rev-parse HEAD:{path}"));
            let entry = json!({
                "sourceType": "git",
                "sourceUrl": format!("{REMOTE}/source"),
                "skillPath": format!("{path}/SKILL.md"),
                "skillFolderHash": if has_hashes { tree.trim() } else { "" },
            });
            locked.insert(format!("s{number}"), entry);
        }
    }
    // As on a forge. Otherwise the time would be that of the server, which packs loose files for each fetch.
    bench.time(&["git -C source gc -q"]);
    let lock = json!({"version": 3, "skills": locked});
    write(&bench.path(".agents/.skill-lock.json"), &lock.to_string());
}

fn skill(number: usize, release: usize) -> String {
    let (lasting, changing) = (prose(number, 400), prose((release + 1) << 32 | number, 40));
    format!(
        "---\nname: s{number}\ndescription: A skill.\n---\n\n# Use\n\n{changing}\n\n# Rules\n\n{lasting}\n"
    )
}
