//! The binary starts. Having this test also makes `cargo test --workspace` build it for `tests/`.

use std::process::Command;

#[test]
fn help_and_version_need_no_settings() {
    let version = concat!("omni ", env!("CARGO_PKG_VERSION"), "\n");
    for (flag, expected) in [("--help", "Usage: omni"), ("--version", version)] {
        let output = Command::new(env!("CARGO_BIN_EXE_omni")).arg(flag).env_clear().output().unwrap();
        assert!(output.status.success());
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
    }
}
