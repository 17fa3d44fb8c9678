//! Prints `include/ompir.h`.

use cbindgen::{Builder, Config, DocumentationStyle, Language};

fn main() -> Result<(), cbindgen::Error> {
    let config = Config {
        language: Language::C,
        cpp_compat: true,
        include_guard: Some("OMPIR_H".into()),
        header: Some(
            "/* ompir for C. `cargo run -p ompir-header` in capi/ generates this file. */".into(),
        ),
        no_includes: true,
        sys_includes: vec!["stddef.h".into(), "stdint.h".into()],
        usize_is_size_t: true,
        documentation_style: DocumentationStyle::Doxy,
        ..Config::default()
    };
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../src/lib.rs");
    let header = Builder::new().with_config(config).with_src(source);
    header.generate()?.write(std::io::stdout());
    Ok(())
}
