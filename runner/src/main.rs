fn main() -> std::process::ExitCode {
    benchrun::main()
}
