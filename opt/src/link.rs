//! Linking modules into one, and finding what they still lack.

mod copy;
mod resolve;

use ompir_ir::{
    AddrSpace, Error, ErrorKind, Linkage, Module, Reachable, Symbol, Target, Visibility,
};

pub use self::resolve::Take;

/// Adds `source` to `destination`.
///
/// Symbols of one name are resolved as a system linker would: a definition beats a declaration and
/// a strong one a weak one, of two weak ones the first stays, and appending arrays are joined. Local
/// symbols are renamed where they clash.
///
/// ```
/// use ompir::{Builder, Module, Signature, Target, Type};
/// use ompir::opt::{Take, link};
///
/// let (mut program, mut library) = (Module::new(Target::Nvptx), Module::new(Target::Nvptx));
/// let declared = program.declare_function("answer", Signature::new(Type::I32, []));
/// let defined = library.declare_function("answer", Signature::new(Type::I32, []));
/// library.define(defined, |b| b.ret(42));
/// link(&mut program, &library, Take::OnlyNeeded)?;
/// assert!(!program.is_declaration(declared));
/// # Ok::<(), ompir::Error>(())
/// ```
///
/// # Errors
///
/// If the modules are for different targets or lay data out differently, or a name has two strong definitions or stands for a
/// function in one module and a variable in the other. Then `destination` is unchanged.
pub fn link(destination: &mut Module, source: &Module, take: Take) -> Result<(), Error> {
    destination
        .check_transformable()
        .and(source.check_transformable())?;
    check_targets(destination, source)?;
    check_layouts(destination, source)?;
    let plan = resolve::plan(destination, source, take)?;
    if let (None, Some(target)) = (destination.target(), source.target()) {
        destination.retarget(target);
    }
    let defined = copy::apply(destination, source, &plan, take);
    if take == Take::OnlyNeeded {
        defined
            .into_iter()
            .for_each(|symbol| internalise(destination, symbol));
    }
    Ok(())
}

/// The triple of the module's platform, in ompir's own spelling if it has one.
fn platform(module: &Module) -> Option<&str> {
    let own = module.target().map(Target::triple);
    own.or(module.header.triple.as_deref())
}

fn check_targets(destination: &Module, source: &Module) -> Result<(), Error> {
    let mismatch = match (
        platform(destination).zip(platform(source)),
        destination.arch().zip(source.arch()),
    ) {
        (Some((ours, theirs)), _) if ours != theirs => {
            format!("cannot link a module for {theirs} into one for {ours}")
        }
        (_, Some((ours, theirs))) if ours != theirs => {
            format!("cannot link a module for {theirs} into one for {ours}")
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Link, mismatch))
}

/// A module that states neither a target nor a layout takes those of the other.
fn check_layouts(destination: &Module, source: &Module) -> Result<(), Error> {
    let has_layout =
        |module: &Module| module.target().is_some() || module.header.data_layout.is_some();
    if !has_layout(source) {
        return Ok(());
    }
    let adopted = source.target().filter(|_| !has_layout(destination));
    let adopted = adopted.map(Module::new);
    let other = adopted.as_ref().unwrap_or(destination);
    let address_bits = |module: &Module| module.pointer_bits(AddrSpace::GENERIC);
    let subject = match source.layout_conflict(other) {
        _ if source.is_big_endian() != other.is_big_endian() => "byte order".to_owned(),
        _ if address_bits(source) != address_bits(other) => "the width of pointers".to_owned(),
        Some(ty) => source.display_type(ty).to_string(),
        None => return Ok(()),
    };
    let message = format!("cannot link modules whose data layouts differ on {subject}");
    Err(Error::new(ErrorKind::Link, message))
}

/// Hides a definition from other modules.
pub fn internalise(module: &mut Module, symbol: impl Into<Symbol>) {
    let data = module.symbol_mut(symbol);
    if data.linkage != Linkage::Private {
        data.linkage = Linkage::Internal;
    }
    (data.visibility, data.comdat) = (Visibility::Default, None);
}

/// Checks that all that the module's kernels and exported symbols use is defined in it, or else is
/// weak, one of LLVM's intrinsics or something that `is_provided` accepts.
///
/// # Errors
///
/// For the first symbol that is not. The error gives the shortest chain of uses that leads there.
pub fn check_resolved(module: &Module, is_provided: impl Fn(Symbol) -> bool) -> Result<(), Error> {
    let is_missing = |symbol| {
        let is_optional = || {
            module.symbol(symbol).linkage == Linkage::ExternWeak
                || module.symbol_name(symbol).starts_with("llvm.")
        };
        module.is_declaration(symbol) && !is_optional() && !is_provided(symbol)
    };
    if !module.symbols().any(is_missing) {
        return Ok(());
    }
    let is_kernel = |&symbol: &Symbol| module.is_kernel(symbol);
    let is_exported = |&symbol: &Symbol| {
        !module.is_declaration(symbol) && !module.symbol(symbol).linkage.is_discardable()
    };
    let reachable = Reachable::new(module, module.symbols().filter(is_kernel)).and(
        module,
        module.symbols().filter(is_exported),
        |_| true,
    );
    let Some(missing) = reachable.symbols().find(|&symbol| is_missing(symbol)) else {
        return Ok(());
    };

    let chain: Vec<String> = reachable
        .chain_to(missing)
        .into_iter()
        .map(|symbol| format!("@{}", module.symbol_name(symbol)))
        .collect();
    let platform = module
        .arch()
        .map(|arch| format!(" for {arch}"))
        .unwrap_or_default();
    let message = format!(
        "@{} is not defined{platform}; it is reached through {}",
        module.symbol_name(missing),
        chain.join(" -> ")
    );
    let first_use = reachable
        .first_use(missing)
        .and_then(|(func, inst)| Some((func, module[func].body.as_ref()?, inst)));
    Err(match first_use {
        Some((func, body, inst)) => body
            .error_at(module, inst, ErrorKind::Link, message)
            .in_function(module.symbol_name(func)),
        None => Error::new(ErrorKind::Link, message).at(module.symbol(missing).origin),
    })
}
