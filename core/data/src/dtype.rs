//! numpy's types of element, and the bytes of its arrays.

use super::value::{Array, Numbers, Value};

pub const MALFORMED: &str = "a numpy array is malformed";

pub struct Dtype {
    pub kind: u8,
    pub size: usize,
    big_endian: bool,
}

impl Dtype {
    /// From a code such as `f4`.
    pub fn new(code: &str, big_endian: bool) -> Result<Self, String> {
        match (code.bytes().next(), code.get(1..).and_then(|size| size.parse().ok())) {
            (Some(b'U'), Some(letters @ 1..=4096)) => Ok(Self { kind: b'U', size: 4 * letters, big_endian }),
            (Some(kind @ b'f'), Some(size @ (2 | 4 | 8)))
            | (Some(kind @ (b'i' | b'u' | b'b' | b'O')), Some(size @ (1 | 2 | 4 | 8))) => {
                Ok(Self { kind, size, big_endian })
            }
            _ => Err(format!("the numpy type {code:.20?} is not a plain number")),
        }
    }

    /// From a code with its byte order, such as `<f4`.
    pub fn described(code: &str) -> Result<Self, String> {
        match code.trim_start_matches(['<', '>', '|', '=']) {
            plain if plain.starts_with('O') => {
                Err("it holds Python objects, which are never unpickled".into())
            }
            plain => Self::new(plain, code.starts_with('>')),
        }
    }

    pub fn require_fit(&self, bytes: usize, shape: &[usize]) -> Result<(), String> {
        let fits = shape.iter().try_fold(self.size, |total, &len| total.checked_mul(len)) == Some(bytes);
        if fits { Ok(()) } else { Err(format!("the shape {shape:?} does not fit {bytes} bytes")) }
    }

    fn bits(&self, item: &[u8]) -> u64 {
        let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { item.iter().fold(0, push) } else { item.iter().rev().fold(0, push) }
    }

    pub fn decode(&self, bytes: &[u8], shape: Vec<usize>) -> Result<Value, String> {
        let items = bytes.chunks_exact(self.size);
        let numbers = match (self.kind, self.size) {
            (b'f', 2) => Numbers::Floats(
                items.map(|item| half::f16::from_bits(self.bits(item) as u16).to_f64()).collect(),
            ),
            (b'f', 4) => Numbers::Floats(
                bytes
                    .as_chunks::<4>()
                    .0
                    .iter()
                    .map(|item| f32::from_bits(self.bits(item) as u32).into())
                    .collect(),
            ),
            (b'f', _) => Numbers::Floats(
                bytes.as_chunks::<8>().0.iter().map(|item| f64::from_bits(self.bits(item))).collect(),
            ),
            (b'i', size) => Numbers::Exact(
                items
                    .map(|item| ((self.bits(item) << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as u64)
                    .collect(),
                true,
            ),
            (b'u' | b'b', _) => Numbers::Exact(items.map(|item| self.bits(item)).collect(), false),
            (b'U', _) => {
                let letter =
                    |bytes: &[u8]| char::from_u32(self.bits(bytes) as u32).filter(|letter| *letter != '\0');
                return nest(
                    items
                        .map(|item| Value::Text(item.chunks_exact(4).filter_map(letter).collect()))
                        .collect(),
                    &shape,
                );
            }
            _ => return Err(MALFORMED.into()),
        };
        Ok(Value::Array(Array { shape: shape.into(), numbers }))
    }
}

/// An array of objects or of text as a list, with one list per row if it has more axes.
pub fn nest(mut items: Vec<Value>, shape: &[usize]) -> Result<Value, String> {
    if shape.iter().try_fold(1usize, |total, &len| total.checked_mul(len)) != Some(items.len()) {
        return Err(MALFORMED.into());
    }
    Ok(match shape {
        [] => items.swap_remove(0),
        [rows, _, ..] if !items.is_empty() => {
            Value::List(items.chunks(items.len() / rows).map(|row| Value::List(row.to_vec())).collect())
        }
        _ => Value::List(items),
    })
}

/// Axis `i` of the result is stored axis `axes[i]`.
pub fn permute(
    bytes: &[u8],
    size: usize,
    shape: &mut Vec<usize>,
    axes: &[usize],
) -> Result<Vec<u8>, &'static str> {
    if axes.len() != shape.len() || !(0..shape.len()).all(|axis| axes.contains(&axis)) {
        return Err(MALFORMED);
    }
    let stored = std::mem::take(shape);
    shape.extend(axes.iter().map(|&axis| stored[axis]));
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let strides: Vec<usize> = axes.iter().map(|&axis| stored[axis + 1..].iter().product()).collect();
    let mut permuted = Vec::with_capacity(bytes.len());
    for index in 0..bytes.len() / size {
        let (_, from) = shape
            .iter()
            .zip(&strides)
            .rev()
            .fold((index, 0), |(rest, from), (len, stride)| (rest / len, from + rest % len * stride));
        permuted.extend_from_slice(&bytes[from * size..][..size]);
    }
    Ok(permuted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_precision_is_decoded() {
        let bytes = [0x3c, 0, 0xc1, 0, 0, 1, 0x7c, 0];
        let Ok(Value::Array(array)) = Dtype::described(">f2").unwrap().decode(&bytes, vec![4]) else {
            panic!()
        };
        assert_eq!(array.numbers.into_floats(), [1.0, -2.5, 2f64.powi(-24), f64::INFINITY]);
    }

    #[test]
    fn small_integers_keep_their_sign() {
        let Ok(Value::Array(array)) =
            (Dtype { kind: b'i', size: 2, big_endian: true }).decode(&[0xff, 0xfe, 1, 0], vec![2])
        else {
            panic!()
        };
        assert_eq!(array.numbers.into_floats(), [-2.0, 256.0]);
    }
}
