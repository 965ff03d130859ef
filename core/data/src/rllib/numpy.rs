//! Gives meaning to a pickle's graph: the few numpy calls that make arrays, and plain containers.

use std::borrow::Cow;

use super::graph::{Global, Id, Node};
use crate::dtype::{Dtype, MALFORMED, nest, permute};
use crate::value::{MAX_DEPTH, Value};

/// The value of the node `root`, from a pickle of `size` bytes.
pub fn convert(nodes: &[Node], root: Id, size: usize) -> Result<Value, String> {
    Converter { nodes, budget: size.saturating_mul(8).clamp(1 << 20, 1 << 30) }.value(root, 0)
}

struct Converter<'a> {
    nodes: &'a [Node<'a>],
    /// What may still be produced. References let a small pickle describe a vast value.
    budget: usize,
}

impl<'a> Converter<'a> {
    fn spend(&mut self, amount: usize) -> Result<(), &'static str> {
        self.budget =
            self.budget.checked_sub(amount).ok_or("its references expand to far more than its size")?;
        Ok(())
    }

    fn value(&mut self, id: Id, depth: usize) -> Result<Value, String> {
        if depth >= MAX_DEPTH {
            return Err(format!("values are nested more than {MAX_DEPTH} deep"));
        }
        self.spend(4)?;
        Ok(match &self.nodes[id] {
            Node::None => Value::Null,
            Node::Int(value) => Value::Int(*value),
            Node::Float(value) => Value::Float(*value),
            Node::Text(text) => {
                self.spend(text.len() / 8)?;
                Value::Text((*text).to_owned())
            }
            Node::List(items) => Value::List(self.values(items, depth)?),
            Node::Tuple(items) => Value::Tuple(self.values(items, depth)?),
            Node::Dict(items) => {
                let entry = |&[key, value]: &[Id; 2]| match self.value(key, depth + 1)? {
                    Value::Text(key) => Ok((key, self.value(value, depth + 1)?)),
                    Value::Int(key) => Ok((key.to_string(), self.value(value, depth + 1)?)),
                    _ => Err("a dict has a key that is not text".to_owned()),
                };
                Value::Dict(items.as_chunks().0.iter().map(entry).collect::<Result<_, _>>()?)
            }
            &Node::Call { global, args, state } => self.call(global, self.tuple(args)?, state, depth)?,
            Node::Bytes(_) | Node::Global(_) => {
                return Err("it holds bytes or a class where data belongs".into());
            }
        })
    }

    fn values(&mut self, items: &[Id], depth: usize) -> Result<Vec<Value>, String> {
        items.iter().map(|&item| self.value(item, depth + 1)).collect()
    }

    fn call(
        &mut self,
        global: Global,
        args: &[Id],
        state: Option<Id>,
        depth: usize,
    ) -> Result<Value, String> {
        match (global, args) {
            (Global::Scalar, &[dtype, data]) => self.array(data, dtype, Vec::new(), None),
            (Global::FromBuffer, &[data, dtype, shape, order, ref axes @ ..]) => {
                let shape = self.sizes(shape)?;
                match (self.text(order)?, axes) {
                    ("F", _) => self.fortran_array(data, dtype, shape),
                    ("K", &[axes]) => self.array(data, dtype, shape, Some(self.sizes(axes)?)),
                    ("C", _) => self.array(data, dtype, shape, None),
                    _ => Err(MALFORMED.into()),
                }
            }
            (Global::Reconstruct, &[class, ..])
                if matches!(self.nodes[class], Node::Global(Global::NdArray)) =>
            {
                let &[_, shape, dtype, fortran, data] = self.tuple(state.ok_or(MALFORMED)?)? else {
                    return Err(MALFORMED.into());
                };
                let shape = self.sizes(shape)?;
                match (&self.nodes[data], &self.nodes[fortran]) {
                    (Node::List(items), _) if self.dtype(dtype)?.kind == b'O' => {
                        nest(self.values(items, depth)?, &shape)
                    }
                    (_, Node::Int(0)) => self.array(data, dtype, shape, None),
                    _ => self.fortran_array(data, dtype, shape),
                }
            }
            _ => Err(MALFORMED.into()),
        }
    }

    /// Fortran order is C order with the axes reversed.
    fn fortran_array(&mut self, data: Id, dtype: Id, mut shape: Vec<usize>) -> Result<Value, String> {
        shape.reverse();
        let axes = (0..shape.len()).rev().collect();
        self.array(data, dtype, shape, Some(axes))
    }

    /// Reads `shape` in C order. With `axes`, axis `i` of the result is stored axis `axes[i]`.
    fn array(
        &mut self,
        data: Id,
        dtype: Id,
        mut shape: Vec<usize>,
        axes: Option<Vec<usize>>,
    ) -> Result<Value, String> {
        let (mut bytes, dtype) = (self.bytes(data)?, self.dtype(dtype)?);
        dtype.require_fit(bytes.len(), &shape)?;
        self.spend(bytes.len())?;
        if let Some(axes) = axes {
            bytes = Cow::Owned(permute(&bytes, dtype.size, &mut shape, &axes)?);
        }
        dtype.decode(&bytes, shape)
    }

    fn dtype(&self, id: Id) -> Result<Dtype, String> {
        let &Node::Call { global: Global::Dtype, args, state: Some(state) } = &self.nodes[id] else {
            return Err(MALFORMED.into());
        };
        let code = self.text(*self.tuple(args)?.first().ok_or(MALFORMED)?)?;
        let big_endian = self.text(*self.tuple(state)?.get(1).ok_or(MALFORMED)?)? == ">";
        Dtype::new(code, big_endian)
    }

    fn bytes(&self, id: Id) -> Result<Cow<'a, [u8]>, &'static str> {
        match self.nodes[id] {
            Node::Bytes(bytes) => Ok(Cow::Borrowed(bytes)),
            Node::Call { global, args, .. } => match (global, self.tuple(args)?) {
                (Global::Bytes, []) => Ok(Cow::Borrowed(&[])),
                (Global::Encode, &[text, codec]) if self.text(codec)? == "latin1" => self
                    .text(text)?
                    .chars()
                    .map(|letter| u8::try_from(letter).map_err(|_| MALFORMED))
                    .collect::<Result<Vec<_>, _>>()
                    .map(Cow::Owned),
                _ => Err(MALFORMED),
            },
            _ => Err(MALFORMED),
        }
    }

    fn sizes(&self, id: Id) -> Result<Vec<usize>, &'static str> {
        let size = |&item: &Id| {
            if let Node::Int(size) = self.nodes[item] { usize::try_from(size).ok() } else { None }
        };
        self.tuple(id)?
            .iter()
            .map(size)
            .collect::<Option<Vec<_>>>()
            .filter(|sizes| sizes.len() <= MAX_DEPTH && sizes.iter().all(|size| *size < 1 << 30))
            .ok_or(MALFORMED)
    }

    fn tuple(&self, id: Id) -> Result<&'a [Id], &'static str> {
        if let Node::Tuple(items) = &self.nodes[id] { Ok(items) } else { Err(MALFORMED) }
    }

    fn text(&self, id: Id) -> Result<&'a str, &'static str> {
        if let Node::Text(text) = self.nodes[id] { Ok(text) } else { Err(MALFORMED) }
    }
}
