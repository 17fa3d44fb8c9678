//! Adding, finding, renaming and removing a module's symbols.

use std::ops::{Index, IndexMut};

use hashbrown::HashMap;

use crate::owner::Stray;
use crate::{
    Alias, AliasData, Align, AttributeFlag, AttributeList, AttributePlace, Body, CallConv, Const,
    ConstKind, Func, Function, Global, GlobalVariable, Inst, LaunchBounds, Linkage, MetadataNode,
    MetadataOperand, Module, Name, Op, Origin, RuntimeCall, Signature, Symbol, SymbolData, Type,
    UnnamedAddr,
};

/// What the handles of another module lead to, once the misuse is recorded.
#[derive(Clone)]
pub(crate) struct StandIns {
    functions: Function,
    globals: GlobalVariable,
    aliases: AliasData,
    pub(crate) metadata: MetadataNode,
}

macro_rules! index_symbols {
    ($($handle:ty => $field:ident: $data:ty),*) => {$(
        impl Index<$handle> for Module {
            type Output = $data;

            #[inline]
            #[track_caller]
            fn index(&self, handle: $handle) -> &$data {
                self.or_refuse(self.$field.get(handle), Stray::Symbol)
                    .unwrap_or_else(|| &self.stand_ins().$field)
            }
        }

        impl IndexMut<$handle> for Module {
            #[inline]
            #[track_caller]
            fn index_mut(&mut self, handle: $handle) -> &mut $data {
                if self.$field.has(handle) {
                    return self.$field.get_mut(handle).expect("it is there");
                }
                self.refuse(Stray::Symbol);
                &mut self.stand_ins_mut().$field
            }
        }
    )*};
}
index_symbols!(Func => functions: Function, Global => globals: GlobalVariable, Alias => aliases: AliasData);

impl Function {
    fn new(symbol: SymbolData, ty: Type, runtime_call: Option<RuntimeCall>) -> Self {
        Self {
            symbol,
            ty,
            conv: CallConv::C,
            attributes: AttributeList::EMPTY,
            launch_bounds: LaunchBounds::default(),
            personality: None,
            loc: None,
            body: None,
            runtime_call,
        }
    }
}

impl GlobalVariable {
    fn new(symbol: SymbolData, ty: Type) -> Self {
        Self {
            symbol,
            ty,
            initializer: None,
            is_constant: false,
            is_externally_initialized: false,
            thread_local: None,
            attributes: AttributeList::EMPTY,
        }
    }
}

impl AliasData {
    fn new(symbol: SymbolData, ty: Type, aliasee: Const) -> Self {
        Self {
            symbol,
            ty,
            aliasee,
            is_ifunc: false,
            thread_local: None,
        }
    }
}

impl Module {
    #[cold]
    pub(crate) fn stand_ins(&self) -> &StandIns {
        self.stand_ins.get_or_init(|| {
            let symbol = || SymbolData::new(self.name(""), Origin::Unknown);
            Box::new(StandIns {
                functions: Function::new(symbol(), self.stand_in_function_type(), None),
                globals: GlobalVariable::new(symbol(), Type::I32),
                aliases: AliasData::new(symbol(), Type::I32, self.const_poison(Type::PTR)),
                metadata: MetadataNode::default(),
            })
        })
    }

    #[cold]
    pub(crate) fn stand_ins_mut(&mut self) -> &mut StandIns {
        self.stand_ins();
        self.stand_ins.get_mut().expect("they have just been made")
    }

    fn stand_in_function_type(&self) -> Type {
        self.function_type(Signature::new(Type::VOID, []))
    }

    /// Whether `symbol` is of this module, or was until it was removed.
    pub(crate) fn has_symbol(&self, symbol: Symbol) -> bool {
        match symbol {
            Symbol::Func(func) => self.functions.has(func),
            Symbol::Global(global) => self.globals.has(global),
            Symbol::Alias(alias) => self.aliases.has(alias),
        }
    }

    /// The external function called `name`, which is added unless the module has it. Asking for
    /// a name that is taken by something else is a misuse.
    #[track_caller]
    pub fn declare_function(&mut self, name: &str, signature: Signature) -> Func {
        let ty = self.function_type(signature);
        match self.find_symbol(name) {
            Some(Symbol::Func(func)) if self[func].ty == ty => return func,
            Some(_) => self.record_name_clash(name, ty),
            None => {}
        }
        self.add_function(name, ty)
    }

    /// The external variable called `name`, which is added unless the module has it. Asking for
    /// a name that is taken by something else is a misuse.
    #[track_caller]
    pub fn declare_global(&mut self, name: &str, ty: Type) -> Global {
        let ty = self.own_type(ty);
        match self.find_symbol(name) {
            Some(Symbol::Global(global)) if self[global].ty == ty => return global,
            Some(_) => self.record_name_clash(name, ty),
            None => {}
        }
        self.add_global(name, ty)
    }

    /// Like [`Module::declare_global`], and gives the variable its first value.
    #[track_caller]
    pub fn define_global(&mut self, name: &str, initializer: Const) -> Global {
        let global = self.declare_global(name, self.const_type(initializer));
        if self[global].initializer.replace(initializer).is_some() {
            self.misuse(format!("@{name} is defined twice"));
        }
        global
    }

    #[track_caller]
    fn record_name_clash(&self, name: &str, ty: Type) {
        let ty = self.display_type(ty);
        self.misuse(format!("@{name} is already declared, and not as {ty}"));
    }

    /// Adds an external function of type `ty`. Its name gets a suffix if it is taken.
    #[track_caller]
    pub fn add_function(&mut self, name: &str, ty: Type) -> Func {
        let ty = self
            .or_refuse(self.has_type(ty).then_some(ty), Stray::Type)
            .unwrap_or_else(|| self.stand_in_function_type());
        let name = self.claim_name(name, self.functions.next_key(self.owner.0).into());
        let function = Function::new(
            SymbolData::new(name, Origin::caller()),
            ty,
            RuntimeCall::from_name(self.text(name)),
        );
        self.functions.push(self.owner.0, function)
    }

    /// Adds an external variable with no initialiser. Its name gets a suffix if it is taken.
    #[track_caller]
    pub fn add_global(&mut self, name: &str, ty: Type) -> Global {
        let name = self.claim_name(name, self.globals.next_key(self.owner.0).into());
        let symbol = SymbolData::new(name, Origin::caller());
        let variable = GlobalVariable::new(symbol, self.own_type(ty));
        self.globals.push(self.owner.0, variable)
    }

    /// Adds a private, read-only variable that holds `value`.
    #[track_caller]
    pub fn add_constant_data(&mut self, name: &str, value: Const) -> Global {
        let global = self.add_global(name, self.const_type(value));
        let variable = &mut self[global];
        (variable.initializer, variable.is_constant) = (Some(value), true);
        variable.symbol.linkage = Linkage::Private;
        variable.symbol.unnamed_addr = Some(UnnamedAddr::Everywhere);
        global
    }

    /// The address of a C string: `text` and a zero byte. Equal strings share one variable, which
    /// is named after its contents.
    #[track_caller]
    pub fn add_c_string(&mut self, text: impl AsRef<[u8]>) -> Const {
        let global =
            self.shared_constant_data(".str", self.const_bytes([text.as_ref(), &[0]].concat()));
        self[global].symbol.align = Some(Align::ONE);
        self.address_of(global)
    }

    /// Adds an external alias for `aliasee`, which points to a `ty`.
    #[track_caller]
    pub fn add_alias(&mut self, name: &str, ty: Type, aliasee: Const) -> Alias {
        let name = self.claim_name(name, self.aliases.next_key(self.owner.0).into());
        let mut symbol = SymbolData::new(name, Origin::caller());
        symbol.space = self.const_type(aliasee).as_ptr().unwrap_or_default();
        let alias = AliasData::new(symbol, self.own_type(ty), aliasee);
        self.aliases.push(self.owner.0, alias)
    }

    fn claim_name(&mut self, wanted: &str, symbol: Symbol) -> Name {
        let stem = self.name(wanted);
        let mut name = stem;
        while self.symbols.contains_key(&name) {
            let suffix = *self
                .name_suffixes
                .entry(stem)
                .and_modify(|last| *last += 1)
                .or_insert(1);
            name = self.name(&format!("{wanted}.{suffix}"));
        }
        self.symbols.insert(name, symbol);
        name
    }

    /// Gives `symbol` another name, with a suffix if that is taken.
    #[track_caller]
    pub fn rename(&mut self, symbol: impl Into<Symbol>, name: &str) {
        let symbol = symbol.into();
        self.release_name(symbol);
        let name = self.claim_name(name, symbol);
        let data = self.symbol_mut(symbol);
        (data.name, data.is_unnamed, data.is_removed) = (name, false, false);
        if let Symbol::Func(func) = symbol {
            self[func].runtime_call = RuntimeCall::from_name(self.text(name));
        }
    }

    /// Takes `symbol` out of the module. Only metadata may still refer to it.
    #[track_caller]
    pub fn remove_symbol(&mut self, symbol: impl Into<Symbol>) {
        let symbol = symbol.into();
        self.release_name(symbol);
        self.symbol_mut(symbol).is_removed = true;
        match symbol {
            Symbol::Func(func) => self[func].body = None,
            Symbol::Global(global) => self[global].initializer = None,
            Symbol::Alias(_) => {}
        }
    }

    fn release_name(&mut self, symbol: Symbol) {
        if self.contains(symbol) {
            let name = self.symbol(symbol).name;
            self.symbols.remove(&name);
        }
    }

    /// Whether `symbol` is of this module, and has not been removed.
    pub fn contains(&self, symbol: impl Into<Symbol>) -> bool {
        let symbol = symbol.into();
        self.has_symbol(symbol) && !self.symbol(symbol).is_removed
    }

    /// The symbol called `name`.
    pub fn find_symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(&self.find_name(name)?).copied()
    }

    /// The function called `name`.
    pub fn find_function(&self, name: &str) -> Option<Func> {
        self.find_symbol(name)?.as_func()
    }

    /// The global variable called `name`.
    pub fn find_global(&self, name: &str) -> Option<Global> {
        self.find_symbol(name)?.as_global()
    }

    /// The functions, in the order they were added.
    pub fn functions(&self) -> impl DoubleEndedIterator<Item = Func> {
        self.functions.keys_where(|data| !data.symbol.is_removed)
    }

    /// The functions that have a body, with it.
    pub fn bodies(&self) -> impl DoubleEndedIterator<Item = (Func, &Body)> {
        self.functions
            .iter()
            .filter_map(|(func, function)| Some((func, function.body.as_ref()?)))
    }

    /// The global variables, in the order they were added.
    pub fn globals(&self) -> impl DoubleEndedIterator<Item = Global> {
        self.globals.keys_where(|data| !data.symbol.is_removed)
    }

    /// The aliases, in the order they were added.
    pub fn aliases(&self) -> impl DoubleEndedIterator<Item = Alias> {
        self.aliases.keys_where(|data| !data.symbol.is_removed)
    }

    /// The global variables, then the aliases, then the functions.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        let variables = self.globals().map(Symbol::Global);
        variables
            .chain(self.aliases().map(Symbol::Alias))
            .chain(self.functions().map(Symbol::Func))
    }

    /// What `symbol` has in common with all symbols.
    #[track_caller]
    pub fn symbol(&self, symbol: impl Into<Symbol>) -> &SymbolData {
        match symbol.into() {
            Symbol::Func(func) => &self[func].symbol,
            Symbol::Global(global) => &self[global].symbol,
            Symbol::Alias(alias) => &self[alias].symbol,
        }
    }

    /// What `symbol` has in common with all symbols, to change.
    #[track_caller]
    pub fn symbol_mut(&mut self, symbol: impl Into<Symbol>) -> &mut SymbolData {
        match symbol.into() {
            Symbol::Func(func) => &mut self[func].symbol,
            Symbol::Global(global) => &mut self[global].symbol,
            Symbol::Alias(alias) => &mut self[alias].symbol,
        }
    }

    /// The name of `symbol`.
    #[track_caller]
    pub fn symbol_name(&self, symbol: impl Into<Symbol>) -> &str {
        self.text(self.symbol(symbol).name)
    }

    /// Whether `symbol` has no body or initialiser here.
    #[track_caller]
    pub fn is_declaration(&self, symbol: impl Into<Symbol>) -> bool {
        match symbol.into() {
            Symbol::Func(func) => self[func].body.is_none(),
            Symbol::Global(global) => self[global].initializer.is_none(),
            Symbol::Alias(_) => false,
        }
    }

    /// The signature of `func`.
    ///
    /// # Panics
    ///
    /// If its type is not a function type, which the verifier refuses.
    #[track_caller]
    pub fn signature(&self, func: Func) -> &Signature {
        self.as_signature(self[func].ty)
            .expect("a function has a function type")
    }

    /// Whether `func` as a whole has `flag`.
    #[track_caller]
    pub fn function_has(&self, func: Func, flag: AttributeFlag) -> bool {
        self.has_attribute(self[func].attributes, AttributePlace::Function, flag)
    }

    /// Gives `attribute` to a `place` of `func`.
    #[track_caller]
    pub fn add_attribute(
        &mut self,
        func: Func,
        place: AttributePlace,
        attribute: impl Into<crate::Attribute>,
    ) {
        self[func].attributes = self.with_attribute(self[func].attributes, place, attribute);
    }

    /// The function that `inst` calls or invokes, if it names one and agrees on its type.
    pub fn direct_callee(&self, body: &Body, inst: Inst) -> Option<Func> {
        let (Op::Call(ty, _) | Op::Invoke(ty, _)) = body.op(inst) else {
            return None;
        };
        self.as_func(*body.operands(inst).first()?)
            .filter(|&func| self[func].ty == ty)
    }

    /// The OpenMP runtime call that `inst` makes.
    pub fn runtime_callee(&self, body: &Body, inst: Inst) -> Option<RuntimeCall> {
        self[self.direct_callee(body, inst)?].runtime_call
    }

    /// Lends the body of `func` to `edit`, beside the module, where it is empty meanwhile.
    /// Gives `None` for a declaration.
    #[track_caller]
    pub fn edit_body<R>(
        &mut self,
        func: Func,
        edit: impl FnOnce(&mut Body, &Module) -> R,
    ) -> Option<R> {
        let mut body = std::mem::take(self[func].body.as_mut()?);
        let result = edit(&mut body, self);
        self[func].body = Some(body);
        Some(result)
    }

    /// Replaces constants throughout the module, also inside other constants. A replacement
    /// has the type of what it replaces, and is not itself searched.
    #[doc(hidden)]
    pub fn replace_constants(&mut self, replacements: &HashMap<Const, Const>) {
        // Operands come before the constants made of them, so one sweep is enough.
        let mut new: Vec<Const> = Vec::with_capacity(self.constants().len());
        for old in self.constants() {
            let operands = self.const_operands(old);
            let new_operands = || operands.iter().map(|operand| new[operand.index()]);
            let ty = self.const_type(old);
            new.push(match (replacements.get(&old), self.const_kind(old)) {
                (Some(&replacement), _) => replacement,
                _ if new_operands().eq(operands.iter().copied()) => old,
                (_, &ConstKind::Expr(op, flags, _)) => {
                    self.constant(ty, ConstKind::Expr(op, flags, new_operands().collect()))
                }
                _ => self.const_aggregate(ty, new_operands()),
            });
        }
        let update = |constant: &mut Const| *constant = new[constant.index()];
        for function in self.functions.values_mut() {
            function.personality.iter_mut().for_each(update);
            if let Some(body) = &mut function.body {
                body.map_constants(|constant| new[constant.index()]);
            }
        }
        self.globals
            .values_mut()
            .flat_map(|variable| &mut variable.initializer)
            .for_each(update);
        self.aliases
            .values_mut()
            .map(|alias| &mut alias.aliasee)
            .for_each(update);
        for (_, operand) in self
            .metadata
            .values_mut()
            .flat_map(|node| &mut node.operands)
        {
            if let MetadataOperand::Const(constant) = operand {
                update(constant);
            }
        }
    }
}
