//! Help, man pages and completion.

use super::{commands, shell, with_example_bundles};
use crate::support::{World, tree};

#[test]
fn each_command_has_examples_that_it_accepts() {
    let world = World::new();
    // With a broken config, a command gets as far as reading its arguments and then stops, so no remote is asked.
    world.write("home/config.yaml", "broken: [");
    for command in commands(&world) {
        let help = world.ok(&format!("{command} --help")).stdout;
        let lines = help.lines().skip_while(|line| !line.starts_with("Example"));
        let examples: Vec<&str> = lines
            .filter_map(|line| line.strip_prefix("  agent "))
            .collect();
        assert!(
            examples.iter().any(|example| example.starts_with(&command)),
            "no example in:\n{help}"
        );
        for example in examples {
            let run = world.run(example.split(" | ").next().unwrap());
            assert_ne!(run.code, Some(2), "agent {example}\n{}", run.stderr);
        }
    }
}

#[test]
fn each_command_has_a_man_page_with_its_examples_and_the_version() {
    let world = World::new();
    world.ok("man share/man1");
    let (pages, commands) = (tree(&world.path("share/man1")), commands(&world));
    assert_eq!(pages.len(), commands.len() + 1);
    assert!(
        pages["agent.1"]
            .split_once("EXIT STATUS")
            .is_some_and(|(_, codes)| codes.contains("needs a person"))
    );
    for command in commands {
        let page = &pages[&format!("agent-{}.1", command.replace(' ', "-"))];
        let examples = page
            .split_once(".SH EXAMPLES\n")
            .map(|(_, examples)| examples);
        assert!(
            examples.is_some_and(|examples| examples.contains(&format!("agent {command}"))),
            "{page}"
        );
        assert!(
            page.contains(concat!("\"agent ", env!("CARGO_PKG_VERSION"), "\"")),
            "{page}"
        );
    }
}

/// What bash offers for the last word of `line`, by calling the function that the script registers as bash does.
fn completed(world: &World, line: &str) -> Vec<String> {
    let script = format!(
        r#"source <(agent completions bash)
        COMP_WORDS=({line}) COMP_TYPE=9
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        [[ $(complete -p agent) =~ -F\ ([^ ]+) ]]
        "${{BASH_REMATCH[1]}}" agent "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
        printf '%s\n' "${{COMPREPLY[@]}}""#
    );
    let run = shell(world, &script).exits(0);
    assert_eq!(run.stderr, "");
    run.stdout.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn bash_completes_commands_agents_bundles_and_paths() {
    let world = with_example_bundles();
    world.ok("registry add bundles");
    world.ok("install support-desk --slug support-eu");
    assert_eq!(completed(&world, "agent upg"), ["upgrade"]);
    assert_eq!(completed(&world, "agent upgrade sup"), ["support-eu"]);
    assert_eq!(completed(&world, "agent install rel"), ["release-notes"]);
    assert_eq!(
        completed(&world, "agent diff bundles/sup"),
        ["bundles/support-desk/"]
    );
}

#[test]
fn completion_makes_no_home_and_is_silent_about_a_broken_one() {
    let world = World::new();
    assert_eq!(completed(&world, "agent status sup"), [""; 0]);
    assert!(!world.path("home").exists());
    world.write("home/config.yaml", "broken: [");
    assert_eq!(completed(&world, "agent status sup"), [""; 0]);
}
