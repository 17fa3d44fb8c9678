//! The stored form of a launch description.

use ompir_ir::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use super::LaunchDescription;

/// It changes when a field changes its meaning or goes, and not when one is added.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    description: T,
}

impl LaunchDescription {
    /// The description as JSON, with a `version` field.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&Versioned {
            version: VERSION,
            description: self,
        })
        .expect("a description has only strings as keys")
            + "\n"
    }

    /// Reads what [`LaunchDescription::to_json`] of this or an earlier release wrote.
    ///
    /// # Errors
    ///
    /// If the text is not such a description, or has a later version.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let malformed = |error| {
            Error::new(
                ErrorKind::Syntax,
                format!("not a launch description: {error}"),
            )
        };
        let text = text.trim_start_matches('\u{feff}');
        let Versioned::<()> { version, .. } = serde_json::from_str(text).map_err(malformed)?;
        if version != VERSION {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "the launch description has version {version}, and this ompir reads version {VERSION}"
                ),
            ));
        }
        serde_json::from_str(text).map_err(malformed)
    }
}

/// Stores an architecture under its name.
pub(super) mod by_name {
    use ompir_ir::Arch;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(in crate::launch) fn serialize<S: Serializer>(
        arch: &Arch,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_str(arch)
    }

    pub(in crate::launch) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Arch, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}
