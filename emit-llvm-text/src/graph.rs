//! A function's control-flow graph in Graphviz's language.

use ompir_ir::{Error, Func, Op, VerifiedModule};

use crate::LlvmVersion;
use crate::printer::Printer;

/// The control-flow graph of `func` for Graphviz's `dot`, with each block's `.ll` in its node.
/// The edges of a conditional branch and of a switch are labelled.
///
/// # Errors
///
/// As for [`emit`](crate::emit).
pub fn graphviz(module: &VerifiedModule, func: Func) -> Result<String, Error> {
    let mut printer = Printer::new(module, LlvmVersion::V22);
    printer.function(func)?;
    let mut dot = format!(
        "digraph \"{}\" {{\n  node [shape=box, fontname=monospace];\n",
        escape(module.symbol_name(func))
    );
    if let Some(body) = &module[func].body {
        // The printer leaves a blank line between blocks, and escapes any line break in a name.
        for (block, text) in body
            .blocks()
            .zip(printer.out.trim_end().trim_end_matches('}').split("\n\n"))
        {
            dot += &format!("  {block} [label=\"{}\\l\"];\n", escape(text.trim_end()));
            let Some(end) = body.terminator(block) else {
                continue;
            };
            for (index, successor) in body.block_operands(end).iter().enumerate() {
                let label = match (body.op(end), index) {
                    (Op::CondBr, _) => (index == 0).to_string(),
                    (Op::Invoke(..), 1) => "unwind".into(),
                    (Op::Switch, _) => module
                        .as_signed(body.operand(end, index))
                        .filter(|_| index > 0)
                        .map_or("default".into(), |case| case.to_string()),
                    _ => String::new(),
                };
                dot += &format!("  {block} -> {successor} [label=\"{label}\"];\n");
            }
        }
    }
    Ok(dot + "}\n")
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\l")
}
