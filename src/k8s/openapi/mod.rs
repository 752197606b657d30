//! What Kubernetes' OpenAPI document says about the built-in types, and a validator on top of it.
//!
//! The validator knows field names and types, which is where hand-written patches go wrong. Rules about
//! values (ranges, formats, required fields) are left to the API server.

mod fault;
mod spelling;
mod table;
mod validate;

pub use self::fault::{Fault, Path};
pub use self::spelling::{misspelt_field, nearest};
pub use self::table::{KINDS, Shape, Strategy, Type};
pub use self::validate::{check_object, check_patch, check_shape, unknown_fields};
