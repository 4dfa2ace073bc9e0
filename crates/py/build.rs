//! Lets cargo link the extension by itself, as the tests do. Only macOS needs to be told how.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
