//! Help, man pages and completion.

use super::{commands, shell, with_example_bundles};
use crate::snapshot::assert_output;
use crate::support::{Run, World, tree};

#[test]
fn the_help_groups_commands_by_job() {
    assert_output!(World::new().run("--help"), @r"
    exit: 0
    --- stdout
    Update skills, plugins and AI agents, and keep your edits to them

    Usage: agent [OPTIONS] <COMMAND>

    Get skills and agents:
      setup        Take over the skills that you have, and let your tools say when updates wait
      install      Install skills, plugins or other bundles [alias: add]
      adopt        Track a skill that you or another installer copied, without writing to it
      inspect      Show what a bundle or a collection holds
      registry     Say where bundles are found
      uninstall    Remove the bundle's unedited files, and list what is left [alias: remove]

    See what has changed:
      status       Show which skills and agents have updates, edits or conflicts
      diff         Show what an upgrade would do, field by field
      log          List the author's commits that an upgrade would bring
      list         List the installed skills and agents [alias: installed, ls]
      modules      Show each module's commit, and whether it has moved
      history      List an agent's past operations

    Upgrade:
      upgrade      Apply the author's changes, keep your edits, and hold conflicts [alias: update]
      apply        Carry out a saved plan, unless live or the bundle has changed since
      rebase       Preview each file that you edited as the upgrade would leave it
      conflicts    List open conflicts, each with the command that settles it
      resolve      Settle conflicts; on a terminal, one by one
      rollback     Undo the last operation, keeping later edits; repeat to go further back
      pin          Keep an agent out of `upgrade --all`
      unpin        Let `upgrade --all` upgrade an agent again

    Edit your copy:
      get          Print a live field, section or file
      set          Override a live field, keeping every other byte
      reset        Return a field, a file or a whole agent to the bundle's value
      restore      Merge back the overrides and files that another program took away

    Share with a team, or publish:
      init         Make this folder a project, whose skills a team shares through git
      sync         Restore missing agents, links and modules at their locked commits
      validate     List every fault of a bundle; exit 1 on errors
      merge        Merge three files or directories, with no home

    Look after this machine:
      doctor       Check the home, the ledger and the cache; exit 3 on a problem
      cache        Look after the cache of modules and archives
      paths        Show where settings, agents, state and the cache are

    Shells and editors:
      completions  Print a shell's completion script
      man          Write the man pages into a directory
      schema       Print the JSON Schema of the output, config.yaml, a policy file or the lock

    Options:
          --format <FORMAT>   Output format; `status` also has prometheus and notice, and `diff`
                              markdown and patch [default: table] [possible values: table, json,
                              prometheus, markdown, notice, patch]
          --show-secrets      Do not mask tokens, keys and passwords
      -y, --yes               Do not ask before writing
      -v, --verbose...        Log what is being done to standard error; twice for more
      -g, --global            Act on the home's agents, even inside a project
      -C <DIR>                Run as if started in this folder
          --offline           Never ask a remote; use what it last said
          --refresh           Ask every remote now, and fail if one does not answer
          --max-age <TIME>    Trust a remote's last answer for this long [default: 1h for a plain
                              status, else 0]
          --no-modules        Leave modules out of this run
          --token-env <NAME>  The environment variable that holds a private source's token
          --token <TOKEN>     A private source's token; other users of the machine can see it, so prefer
                              --token-env
      -h, --help              Print help
      -V, --version           Print version

    Examples:
      agent setup                                    Take over the skills that you have
      agent install anthropics/skills --pick pdf     Get another
      agent status                                   See which have updates
      agent upgrade --all                            Merge those in, and keep your edits

    A bundle is what an author ships: a skill, a plugin or a whole AI agent. Your copy is an agent.

    Exit codes:
      0  Done
      1  Failed, or something could not be checked
      2  Wrong usage
      3  Something needs a person
    ");
}

#[test]
fn a_man_page_shows_which_options_take_a_value() {
    let world = World::new();
    world.ok("man pages");
    let page = world.read("pages/agent-diff.1").replace("\\-", "-");
    let (synopsis, options) = page.split_once(".SH DESCRIPTION").unwrap();
    assert!(synopsis.contains("[--out <PLAN>] [--full]"), "{synopsis}");
    for value in ["<PLAN>", "<FORMAT>", "markdown", "conservative"] {
        assert!(options.contains(value), "no {value} in:\n{options}");
    }
}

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

#[test]
fn hints_help_completion_and_man_pages_use_the_name_that_was_called() {
    let world = with_example_bundles();
    let long = |line: &str| {
        let mut command = world.program(env!("CARGO_BIN_EXE_agent-bundles"));
        Run::of(command.args(line.split(' '))).exits(0)
    };
    long("status").says("`agent-bundles setup`");
    long("install bundles/release-notes bundles/support-desk");
    world.write("bundles/release-notes/new.md", "New.\n");
    long("status").prints("next: agent-bundles upgrade release-notes");
    world.write("bundles/support-desk/new.md", "New.\n");
    long("status").prints("next: agent-bundles upgrade --all");
    long("--version").prints("agent-bundles ");
    long("merge --help")
        .prints("Usage: agent-bundles merge")
        .prints("merge.agent.driver 'agent-bundles merge");
    long("completions bash").prints(" agent-bundles\n");
    long("man pages");
    for (name, page) in tree(&world.path("pages")) {
        assert!(
            name.starts_with("agent-bundles") && !page.contains("  agent "),
            "{name}: {page}"
        );
    }
}
