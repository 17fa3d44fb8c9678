//! Prints global variables.

use std::fmt::Write;

use ompir_ir::{AddrSpace, Error, ErrorKind, Global};
use ompir_opt::lower::initial_bytes;

use crate::program::Program;

pub(super) fn variable(
    program: &Program<'_>,
    global: Global,
    out: &mut String,
) -> Result<(), Error> {
    let (module, name) = (program.module, program.names.symbol(global));
    let variable = &module[global];
    if module.is_declaration(global) || variable.symbol.space == AddrSpace::SHARED {
        return Ok(());
    }
    let data = initial_bytes(module, global)?;
    let size = module.size_of(variable.ty);
    let is_constant = variable.is_constant && !variable.is_externally_initialized;
    let section = match (is_constant, data.relocations.is_empty()) {
        (true, true) => ".rodata,\"a\",@progbits",
        (true, false) => ".data.rel.ro,\"aw\",@progbits",
        (false, true) if data.bytes.iter().all(|&byte| byte == 0) => ".bss,\"aw\",@nobits",
        (false, _) => ".data,\"aw\",@progbits",
    };
    put!(out, "\n\t.section {section}\n");
    let align = variable
        .symbol
        .align
        .unwrap_or_else(|| module.align_of(variable.ty));
    super::declare(program, global.into(), "object", align.log2(), out);

    let mut written = 0;
    for relocation in &data.relocations {
        if module.symbol(relocation.symbol).space == AddrSpace::SHARED {
            let message = format!(
                "the initialiser of `{}` holds an address in shared memory, which no loader knows",
                module.symbol_name(global)
            );
            return Err(Error::new(ErrorKind::Unsupported, message).at(variable.symbol.origin));
        }
        bytes(&data.bytes, written..relocation.offset, out);
        match module.is_declaration(relocation.symbol) {
            true => put!(out, "\t.quad {}\n", relocation.addend),
            false => put!(
                out,
                "\t.quad {}{:+}\n",
                program.names.symbol(relocation.symbol),
                relocation.addend
            ),
        }
        written = relocation.offset + 8;
    }
    bytes(&data.bytes, written..size.max(1), out);
    put!(out, "\t.size {name}, {size}\n");
    Ok(())
}

/// Prints a range of `known`, which goes on with zeros.
fn bytes(known: &[u8], range: std::ops::Range<u64>, out: &mut String) {
    let clamp = |offset: u64| offset.min(known.len() as u64) as usize;
    let known = &known[clamp(range.start)..clamp(range.end)];
    let known = &known[..known
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1)];
    for line in known.chunks(32) {
        out.push_str("\t.ascii ");
        super::quote(line, out);
        out.push('\n');
    }
    let zeros = range.end - range.start - known.len() as u64;
    if zeros > 0 {
        put!(out, "\t.zero {zeros}\n");
    }
}
