//! Global variables, aliases and the headers of functions.

use ompir_ir::{
    Alias, Attribute, AttributePlace, ConstKind, Error, Fingerprint, Func, Global, Linkage, Symbol,
    SymbolData, ThreadLocal, Visibility,
};

use crate::constant::TypedConst;
use crate::output::{Identifier, MetadataName, Quoted, put, separator};
use crate::printer::Printer;

impl<'m> Printer<'m> {
    /// Empty for a symbol that has only a number.
    pub(crate) fn printed_name(&self, symbol: Symbol) -> &'m str {
        let is_named = !self.module.symbol(symbol).is_unnamed;
        let name = is_named.then(|| self.module.symbol_name(symbol));
        name.unwrap_or_default()
    }

    pub(crate) fn variable(&mut self, global: Global) {
        let module = self.module;
        let variable = &module[global];
        let data = &variable.symbol;
        put!(self, Symbol::from(global), " =");
        if variable.initializer.is_none() && data.linkage == Linkage::External {
            put!(self, " external");
        }
        self.linkage(data);
        self.thread_local(variable.thread_local);
        self.unnamed_addr(data);
        put!(self, data.space);
        if variable.is_externally_initialized {
            put!(self, " externally_initialized");
        }
        let kind = if variable.is_constant {
            " constant "
        } else {
            " global "
        };
        put!(self, kind, variable.ty);
        if let Some(initializer) = variable.initializer {
            put!(self, " ", initializer);
        }
        self.placement(data, ", ");
        let attributes = module.attributes(variable.attributes, AttributePlace::Function);
        for attribute in attributes.clone() {
            if let Attribute::Other(property) = attribute {
                put!(self, ", ", module.text(property));
            }
        }
        self.nodes.owner = Fingerprint::of(self.printed_name(global.into()));
        for &(kind, node) in module.attachment_entries(data.metadata) {
            match self.debug_info.globals.get(&(global, node)) {
                None => self.attachment(", ", kind, node),
                Some(&Some(completed)) => put!(self, ", !dbg ", completed),
                Some(None) => {}
            }
        }
        for attribute in attributes.filter(|attribute| !matches!(attribute, Attribute::Other(_))) {
            put!(self, attribute);
        }
        put!(self, "\n");
    }

    pub(crate) fn alias(&mut self, alias: Alias) {
        let data = &self.module[alias];
        put!(self, Symbol::from(alias), " =");
        self.linkage(&data.symbol);
        self.thread_local(data.thread_local);
        self.unnamed_addr(&data.symbol);
        let kind = if data.is_ifunc { " ifunc " } else { " alias " };
        put!(self, kind, data.ty, ", ");
        match self.module.const_kind(data.aliasee) {
            // LLVM wants no type before an expression here.
            ConstKind::Expr(..) => put!(self, data.aliasee, "\n"),
            _ => put!(self, TypedConst(data.aliasee), "\n"),
        }
    }

    fn linkage(&mut self, data: &SymbolData) {
        if data.linkage != Linkage::External {
            put!(self, " ", data.linkage.keyword());
        }
        if data.is_dso_local {
            put!(self, " dso_local");
        }
        if data.visibility != Visibility::Default && !data.linkage.is_local() {
            put!(self, " ", data.visibility.keyword());
        }
        if let Some(storage) = data.dll_storage.filter(|_| !data.linkage.is_local()) {
            put!(self, " ", storage.keyword());
        }
    }

    fn thread_local(&mut self, model: Option<ThreadLocal>) {
        match model {
            None => {}
            Some(ThreadLocal::GeneralDynamic) => put!(self, " thread_local"),
            Some(model) => put!(self, " thread_local(", model.keyword(), ")"),
        }
    }

    fn unnamed_addr(&mut self, data: &SymbolData) {
        if let Some(unnamed_addr) = data.unnamed_addr {
            put!(self, " ", unnamed_addr.keyword());
        }
    }

    fn placement(&mut self, data: &SymbolData, separator: &str) {
        if let Some(section) = data.section.map(|name| self.module.text(name)) {
            put!(self, separator, "section ", Quoted(section));
        }
        if let Some(comdat) = data.comdat {
            put!(self, separator, "comdat");
            if comdat.name != data.name() || data.is_unnamed {
                put!(self, "($", Identifier(self.module.text(comdat.name)), ")");
            }
        }
        if let Some(align) = data.align {
            put!(self, separator, "align ", align.bytes());
        }
    }

    pub(crate) fn function(&mut self, func: Func) -> Result<(), Error> {
        let module = self.module;
        let (function, signature) = (&module[func], module.signature(func));
        if let Some(params) = self.versioned_params(func) {
            self.intrinsic_declaration(module.symbol_name(func), signature.result, &params);
            return Ok(());
        }
        self.nodes.owner = Fingerprint::of(self.printed_name(func.into()));
        match &function.body {
            Some(body) => {
                self.name_locals(body);
                self.start_source_locals(body);
                put!(self, "define");
            }
            None => {
                put!(self, "declare");
                self.function_attachments(func);
            }
        }
        self.linkage(&function.symbol);
        put!(self, function.conv);
        self.attributes(function.attributes, AttributePlace::Result);
        put!(self, " ", signature.result, " ", Symbol::from(func), "(");
        for (index, &ty) in signature.params.iter().enumerate() {
            put!(self, separator(index), ty);
            self.attributes(function.attributes, AttributePlace::Param(index as u32));
            if let Some(param) = function.body.as_ref().and_then(|body| body.param(index)) {
                put!(self, " ", param);
            }
        }
        self.end_params(signature.params.len(), signature.is_variadic);
        self.unnamed_addr(&function.symbol);
        put!(self, function.symbol.space);
        self.attributes(function.attributes, AttributePlace::Function);
        self.launch_bound_attributes(func);
        self.placement(&function.symbol, " ");
        if let Some(body) = &function.body {
            if let Some(personality) = function.personality {
                put!(self, " personality ", TypedConst(personality));
            }
            self.function_attachments(func);
            self.body(func, body)?;
        }
        put!(self, "\n");
        Ok(())
    }

    fn function_attachments(&mut self, func: Func) {
        let module = self.module;
        if let Some(subprogram) = self.subprogram(func) {
            put!(self, " ", MetadataName("dbg"), " ", subprogram);
        }
        for &(kind, node) in module.attachment_entries(module[func].symbol.metadata) {
            if module.text(kind) != "dbg" {
                self.attachment(" ", kind, node);
            }
        }
        self.launch_bound_attachments(func);
    }
}
