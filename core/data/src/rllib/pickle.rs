//! The part of Python's pickle format that numpy arrays need.
//!
//! A pickle is a program. This reader runs none of it: opcodes only build a graph of [`Node`]s, in
//! which a call is recorded and not made. `numpy.rs` then recognises the few calls it knows.

use super::graph::{Global, Id, Node};
use super::numpy;
use crate::value::Value;

/// The most objects and memo entries that one pickle may make.
const MAX_NODES: usize = 1 << 24;

pub fn read(bytes: &[u8]) -> Result<Value, String> {
    let mut machine = Machine {
        rest: bytes,
        nodes: Vec::with_capacity(32),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: Vec::new(),
    };
    while machine.step()? {
        if machine.nodes.len().max(machine.stack.len()).max(machine.marks.len()).max(machine.memo.len())
            > MAX_NODES
        {
            return Err(format!("the pickle has more than {MAX_NODES} objects"));
        }
    }
    let root = machine.pop()?;
    numpy::convert(&machine.nodes, root, bytes.len())
}

struct Machine<'a> {
    rest: &'a [u8],
    nodes: Vec<Node<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: Vec<Id>,
}

const MALFORMED: &str = "the pickle is malformed";
const CUT: &str = "the pickle is cut off";

impl<'a> Machine<'a> {
    /// Takes one opcode, and says whether more follow.
    fn step(&mut self) -> Result<bool, String> {
        let opcode = self.unsigned(1)? as u8;
        match opcode {
            0x2e => return Ok(false), // STOP
            0x80 => {
                let protocol = self.unsigned(1)?; // PROTO
                if !(2..=5).contains(&protocol) {
                    return Err(format!("pickle protocol {protocol} is not one of 2 to 5"));
                }
            }
            0x95 => _ = self.take(8)?,                 // FRAME
            0x28 => self.marks.push(self.stack.len()), // MARK
            0x94 => self.remember(self.memo.len())?,   // MEMOIZE
            0x71 | 0x72 => {
                let index = self.length(if opcode == 0x71 { 1 } else { 4 })?; // BINPUT, LONG_BINPUT
                self.remember(index)?;
            }
            0x68 | 0x6a => {
                let index = self.length(if opcode == 0x68 { 1 } else { 4 })?; // BINGET, LONG_BINGET
                self.stack.push(*self.memo.get(index).ok_or(MALFORMED)?);
            }
            0x61 | 0x65 | 0x73 | 0x75 => self.fill(opcode)?,
            0x62 => {
                let given = self.pop()?; // BUILD
                let Node::Call { state, .. } = self.top()? else { return Err(MALFORMED.into()) };
                *state = Some(given);
            }
            _ => {
                let node = self.make(opcode)?;
                self.stack.push(self.nodes.len());
                self.nodes.push(node);
            }
        }
        Ok(true)
    }

    /// The opcodes that make a new object.
    fn make(&mut self, opcode: u8) -> Result<Node<'a>, String> {
        Ok(match opcode {
            0x4e => Node::None,                                                     // NONE
            0x88 | 0x89 => Node::Int((opcode == 0x88).into()),                      // NEWTRUE, NEWFALSE
            0x4b => Node::Int(self.unsigned(1)?.into()),                            // BININT1
            0x4d => Node::Int(self.unsigned(2)?.into()),                            // BININT2
            0x4a => Node::Int((self.unsigned(4)? as i32).into()),                   // BININT
            0x8a => Node::Int(twos_complement(self.counted(1)?)?),                  // LONG1
            0x47 => Node::Float(f64::from_bits(self.unsigned(8)?.swap_bytes())),    // BINFLOAT
            0x8c => Node::Text(text(self.counted(1)?)?),                            // SHORT_BINUNICODE
            0x58 => Node::Text(text(self.counted(4)?)?),                            // BINUNICODE
            0x43 => Node::Bytes(self.counted(1)?),                                  // SHORT_BINBYTES
            0x42 => Node::Bytes(self.counted(4)?),                                  // BINBYTES
            0x8e | 0x96 => Node::Bytes(self.counted(8)?),                           // BINBYTES8, BYTEARRAY8
            0x29 => Node::Tuple(Vec::new()),                                        // EMPTY_TUPLE
            0x85..=0x87 => Node::Tuple(self.pop_many(usize::from(opcode - 0x84))?), // TUPLE1 to TUPLE3
            0x74 => Node::Tuple(self.pop_to_mark()?),                               // TUPLE
            0x5d => Node::List(Vec::new()),                                         // EMPTY_LIST
            0x7d => Node::Dict(Vec::new()),                                         // EMPTY_DICT
            0x63 => Node::Global(Global::find(self.line()?, self.line()?)?),        // GLOBAL
            0x93 => match self.pop_many(2)?[..] {
                // STACK_GLOBAL
                [module, name]
                    if let (Node::Text(module), Node::Text(name)) =
                        (&self.nodes[module], &self.nodes[name]) =>
                {
                    Node::Global(Global::find(module, name)?)
                }
                _ => return Err(MALFORMED.into()),
            },
            0x52 => {
                let (args, callee) = (self.pop()?, self.pop()?); // REDUCE
                match (&self.nodes[callee], &self.nodes[args]) {
                    (Node::Global(Global::OrderedDict), Node::Tuple(args)) if args.is_empty() => {
                        Node::Dict(Vec::new())
                    }
                    (&Node::Global(global), Node::Tuple(_)) => Node::Call { global, args, state: None },
                    _ => return Err(MALFORMED.into()),
                }
            }
            _ => return Err(format!("pickle opcode {opcode:#04x} is not allowed")),
        })
    }

    /// APPEND, APPENDS, SETITEM and SETITEMS.
    fn fill(&mut self, opcode: u8) -> Result<(), String> {
        let added = match opcode {
            0x61 => self.pop_many(1)?,
            0x73 => self.pop_many(2)?,
            _ => self.pop_to_mark()?,
        };
        match (opcode, self.top()?) {
            (0x61 | 0x65, Node::List(items)) => items.extend(added),
            (0x73 | 0x75, Node::Dict(items)) if added.len() % 2 == 0 => items.extend(added),
            _ => return Err(MALFORMED.into()),
        }
        Ok(())
    }

    fn remember(&mut self, index: usize) -> Result<(), String> {
        let top = *self.stack.last().ok_or(MALFORMED)?;
        // Python numbers entries in order, from 0 or (in Python 2) from 1.
        if index > self.memo.len() + 1 {
            return Err(MALFORMED.into());
        }
        self.memo.resize(self.memo.len().max(index + 1), top);
        self.memo[index] = top;
        Ok(())
    }

    fn top(&mut self) -> Result<&mut Node<'a>, &'static str> {
        Ok(&mut self.nodes[*self.stack.last().ok_or(MALFORMED)?])
    }

    fn pop(&mut self) -> Result<Id, &'static str> {
        self.stack.pop().ok_or(MALFORMED)
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>, &'static str> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or(MALFORMED)?))
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Id>, &'static str> {
        let mark = self.marks.pop().ok_or(MALFORMED)?;
        self.pop_many(self.stack.len().checked_sub(mark).ok_or(MALFORMED)?)
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], &'static str> {
        self.rest.split_off(..count).ok_or(CUT)
    }

    /// A little-endian number of `size` bytes.
    fn unsigned(&mut self, size: usize) -> Result<u64, &'static str> {
        Ok(self.take(size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn length(&mut self, size: usize) -> Result<usize, &'static str> {
        usize::try_from(self.unsigned(size)?).map_err(|_| CUT)
    }

    /// Bytes that follow their length.
    fn counted(&mut self, size: usize) -> Result<&'a [u8], &'static str> {
        let count = self.length(size)?;
        self.take(count)
    }

    fn line(&mut self) -> Result<&'a str, &'static str> {
        let end = memchr::memchr(b'\n', self.rest).ok_or(CUT)?;
        text(&self.take(end + 1)?[..end])
    }
}

fn text(bytes: &[u8]) -> Result<&str, &'static str> {
    str::from_utf8(bytes).map_err(|_| MALFORMED)
}

fn twos_complement(bytes: &[u8]) -> Result<i128, &'static str> {
    let mut padded = [if bytes.last().is_some_and(|byte| *byte >= 0x80) { 0xff } else { 0 }; 16];
    padded.get_mut(..bytes.len()).ok_or("an integer has more than 128 bits")?.copy_from_slice(bytes);
    Ok(i128::from_le_bytes(padded))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_plain_values() {
        // [-2, 1.5, "a"], with the integer as LONG1.
        let expected = Value::List(vec![Value::Int(-2), Value::Float(1.5), Value::Text("a".into())]);
        assert_eq!(read(b"\x80\x04](\x8a\x01\xfeG\x3f\xf8\0\0\0\0\0\0\x8c\x01ae."), Ok(expected));
    }

    #[test]
    fn any_other_global_is_refused_by_name() {
        assert!(read(b"\x80\x02cshutil\nwhich\n)R.").unwrap_err().contains("shutil.which"));
    }

    #[test]
    fn a_list_that_holds_itself_is_refused() {
        assert!(read(b"\x80\x04]\x94h\0a.").unwrap_err().contains("nested"));
    }

    #[test]
    fn references_cannot_multiply_a_small_pickle() {
        // Each tuple holds the one before it three times: 3^25 objects from 200 bytes.
        let mut bytes = b"\x80\x04N\x94".to_vec();
        (0..25).for_each(|memo| bytes.extend([b'h', memo, b'h', memo, 0x87, 0x94]));
        bytes.push(b'.');
        assert!(read(&bytes).unwrap_err().contains("expand"));
    }
}
