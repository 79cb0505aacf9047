fn main() -> std::process::ExitCode {
    agent_bundles::run_command_line()
}
