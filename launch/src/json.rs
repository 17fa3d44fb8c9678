//! The stored form of a launch description.
//!
//! The public types derive none of serde's traits, so that the only stored form is the one with
//! a version. A field that is added later must be read with a default.

use ompir_ir::{Arch, Error, ErrorKind};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{
    BlockAdvice, Count, GridAdvice, Initial, Kernel, LaunchDescription, Mode, Output, Param,
    ParamKind, ParamSource, Resources, Reuse, Scratch, ScratchPointer,
};

/// It changes when a field changes its meaning or goes, and not when one is added.
const VERSION: u32 = 1;

impl LaunchDescription {
    /// The description as JSON, with a `version` field.
    pub fn to_json(&self) -> String {
        let top = Node::Record(vec![
            ("version", VERSION.write()),
            ("arch", self.arch.write()),
            ("kernels", self.kernels.write()),
            ("output", self.output.write()),
        ]);
        serde_json::to_string_pretty(&top).expect("a description has only strings as keys") + "\n"
    }

    /// Reads what [`LaunchDescription::to_json`] of this or an earlier release wrote.
    ///
    /// # Errors
    ///
    /// If the text is not such a description, or has a later version.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let malformed = |flaw: String| {
            Error::new(
                ErrorKind::Syntax,
                format!("not a launch description: {flaw}"),
            )
        };
        let mut top: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| malformed(error.to_string()))?;
        let version: u32 = field(&top, "version").map_err(malformed)?;
        if version != VERSION {
            let message = format!(
                "the launch description has version {version}, and this ompir reads version {VERSION}"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        add_later_fields(&mut top);
        Ok(Self {
            arch: field(&top, "arch").map_err(malformed)?,
            kernels: field(&top, "kernels").map_err(malformed)?,
            output: field(&top, "output").map_err(malformed)?,
        })
    }
}

/// A description without `is_opaque_word` calls every number of an OpenMP kernel an `int` of 8 bytes.
/// One without `is_optional` needs all its scratch buffers.
fn add_later_fields(top: &mut Value) {
    fn members<'a>(record: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
        let list = record.get_mut(list).and_then(Value::as_array_mut);
        list.into_iter()
            .flatten()
            .filter(|member| member.is_object())
    }
    for kernel in members(top, "kernels") {
        let is_openmp = kernel["mode"] != "bare";
        for param in members(kernel, "params").filter(|param| param["is_opaque_word"].is_null()) {
            param["is_opaque_word"] = (is_openmp && param["kind"] == "int").into();
        }
        for buffer in members(kernel, "scratch").filter(|buffer| buffer["is_optional"].is_null()) {
            buffer["is_optional"] = false.into();
        }
    }
}

/// JSON whose records keep the order of their fields, which [`Value`] does not.
enum Node {
    Scalar(Value),
    List(Vec<Self>),
    Record(Vec<(&'static str, Self)>),
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Scalar(value) => value.serialize(serializer),
            Self::List(nodes) => nodes.serialize(serializer),
            Self::Record(fields) => {
                serializer.collect_map(fields.iter().map(|(name, node)| (name, node)))
            }
        }
    }
}

trait Stored: Sized {
    fn write(&self) -> Node;

    /// The error says what is wrong with `value`.
    fn read(value: &Value) -> Result<Self, String>;
}

/// A field that is missing reads as `null`.
fn field<T: Stored>(record: &Value, name: &str) -> Result<T, String> {
    T::read(&record[name]).map_err(|flaw| format!("`{name}`: {flaw}"))
}

fn unexpected(value: &Value) -> String {
    match value {
        Value::Null => "it is missing".to_owned(),
        Value::Array(_) => "unexpected list".to_owned(),
        Value::Object(_) => "unexpected record".to_owned(),
        _ => format!("unexpected {value}"),
    }
}

macro_rules! scalars {
    ($($ty:ty),*) => {$(
        impl Stored for $ty {
            fn write(&self) -> Node {
                Node::Scalar(self.clone().into())
            }

            fn read(value: &Value) -> Result<Self, String> {
                serde::Deserialize::deserialize(value).map_err(|_| unexpected(value))
            }
        }
    )*};
}

macro_rules! keywords {
    ($($ty:ident { $($variant:ident = $keyword:literal),* })*) => {$(
        impl Stored for $ty {
            fn write(&self) -> Node {
                Node::Scalar(match self { $(Self::$variant => $keyword,)* }.into())
            }

            fn read(value: &Value) -> Result<Self, String> {
                match value.as_str() {
                    $(Some($keyword) => Ok(Self::$variant),)*
                    _ => Err(unexpected(value)),
                }
            }
        }
    )*};
}

macro_rules! records {
    ($($ty:ident { $($field:ident),* })*) => {$(
        impl Stored for $ty {
            fn write(&self) -> Node {
                Node::Record(vec![$((stringify!($field), self.$field.write()),)*])
            }

            fn read(value: &Value) -> Result<Self, String> {
                if !value.is_object() {
                    return Err(unexpected(value));
                }
                Ok(Self { $($field: field(value, stringify!($field))?,)* })
            }
        }
    )*};
}

scalars!(bool, u32, u64, usize, String, [u32; 3]);

keywords! {
    Mode { Bare = "bare", Generic = "generic", Spmd = "spmd", GenericSpmd = "generic_spmd" }
    ParamKind { Int = "int", Float = "float", Pointer = "pointer", Bytes = "bytes", SharedBytes = "shared_bytes" }
    GridAdvice {
        Unknown = "unknown",
        ThreadPerIteration = "thread_per_iteration",
        BlockPerIteration = "block_per_iteration",
        OneBlock = "one_block"
    }
    Initial { Any = "any", Zeros = "zeros" }
    Reuse { AfterCompletion = "after_completion", AfterRefill = "after_refill" }
}

records! {
    Kernel { name, symbol, mode, params, block, grid, num_teams, cluster, scratch, resources }
    Param { name, kind, offset, size, is_opaque_word, align, source }
    BlockAdvice { max_threads, preferred_threads, warp_size, required, limit_param }
    Scratch { name, bytes, initial, pointers, reuse, is_optional }
    Output { symbol }
    ScratchPointer { offset, target }
    Resources { shared_bytes, stack_bytes, has_dynamic_stack, vector_registers, scalar_registers }
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self) -> Node {
        Node::List(self.iter().map(T::write).collect())
    }

    fn read(value: &Value) -> Result<Self, String> {
        let list = value.as_array().ok_or_else(|| unexpected(value))?;
        list.iter().map(T::read).collect()
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self) -> Node {
        self.as_ref().map_or(Node::Scalar(Value::Null), T::write)
    }

    fn read(value: &Value) -> Result<Self, String> {
        (!value.is_null()).then(|| T::read(value)).transpose()
    }
}

impl Stored for Count {
    fn write(&self) -> Node {
        match self {
            Self::Fixed(count) => count.write(),
            Self::Param(param) => Node::Record(vec![("param", param.write())]),
            Self::Unknown => Node::Scalar("unknown".into()),
        }
    }

    fn read(value: &Value) -> Result<Self, String> {
        match value.as_str() {
            Some("unknown") => Ok(Self::Unknown),
            _ if value.is_object() => field(value, "param").map(Self::Param),
            _ => u32::read(value).map(Self::Fixed),
        }
    }
}

impl Stored for Arch {
    fn write(&self) -> Node {
        self.to_string().write()
    }

    fn read(value: &Value) -> Result<Self, String> {
        String::read(value)?
            .parse()
            .map_err(|error: Error| error.to_string())
    }
}

impl Stored for ParamSource {
    fn write(&self) -> Node {
        match self {
            Self::Caller => Node::Scalar("caller".into()),
            Self::Unused => Node::Scalar("unused".into()),
            Self::Scratch(buffer) => Node::Record(vec![("scratch", buffer.write())]),
        }
    }

    fn read(value: &Value) -> Result<Self, String> {
        match value.as_str() {
            Some("caller") => Ok(Self::Caller),
            Some("unused") => Ok(Self::Unused),
            _ if value.is_object() => field(value, "scratch").map(Self::Scratch),
            _ => Err(unexpected(value)),
        }
    }
}
