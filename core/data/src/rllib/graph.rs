//! A pickle's objects, before they are given any meaning.

/// The only globals that a pickle may name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Global {
    Dtype,
    FromBuffer,
    Reconstruct,
    NdArray,
    Scalar,
    Encode,
    Bytes,
    OrderedDict,
}

impl Global {
    pub fn find(module: &str, name: &str) -> Result<Self, String> {
        let core = module.strip_prefix("numpy.core.").or(module.strip_prefix("numpy._core."));
        Ok(match (core, module, name) {
            (_, "numpy", "dtype") => Self::Dtype,
            (_, "numpy", "ndarray") => Self::NdArray,
            (Some("numeric"), _, "_frombuffer")
            | (_, "ray.cloudpickle.cloudpickle_fast", "_numpy_frombuffer") => Self::FromBuffer,
            (Some("multiarray"), _, "_reconstruct") => Self::Reconstruct,
            (Some("multiarray"), _, "scalar") => Self::Scalar,
            (_, "_codecs", "encode") => Self::Encode,
            (_, "__builtin__" | "builtins", "bytes") => Self::Bytes,
            (_, "collections", "OrderedDict") => Self::OrderedDict,
            _ => {
                return Err(format!(
                    "the pickle names {:?}, which is not allowed",
                    format!("{module:.80}.{name:.80}")
                ));
            }
        })
    }
}

/// A node's index. The memo holds indices, so its entries are references, as in Python.
pub type Id = usize;

pub enum Node<'a> {
    None,
    Int(i128),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Tuple(Vec<Id>),
    List(Vec<Id>),
    Global(Global),
    /// A dict's keys and values, in turn.
    Dict(Vec<Id>),
    Call {
        global: Global,
        args: Id,
        state: Option<Id>,
    },
}
