"""Completion in real zsh and fish. The Rust tests cover bash."""

# zsh completes only in its line editor, which needs a terminal. The line is printed when it is entered.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i -o emacs
zpty -w shell 'autoload compinit; compinit -u -D; source <(agent completions zsh)'
zpty -w shell $'agent status supp\t\C-aprint -r -- ${:-comp}leted: \C-e; exit'
zpty -w shell exit
while zpty -r shell line; do print -r -- $line; done
"""


def test_zsh_completes_a_slug(world):
    world.agent("install bundles/support-desk bundles/release-notes")
    printed = world.run("zsh", "-f", "-c", ZSH, TERM="xterm").stdout
    assert "completed: agent status support-desk" in printed


def test_fish_completes_a_slug(world):
    world.agent("install bundles/support-desk bundles/release-notes")
    script = "agent completions fish | source; complete --do-complete 'agent status supp'"
    assert world.run("fish", "--no-config", "-c", script).stdout.split() == ["support-desk"]
