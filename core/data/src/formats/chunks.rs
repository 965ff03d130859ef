//! RLlib's episode form: each cell is a msgpack map that holds one chunk of an episode.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::wording::{ACTION_HIGH, ACTION_LOW, NORMALIZED_ACTIONS};
use rmpv::Value as Packed;

use super::Reading;
use super::npy::Npy;
use crate::dtype::{Dtype, MALFORMED};
use crate::fields::{Field, Fields};
use crate::finding::Finding;
use crate::flatten::{one_row, rows_of};
use crate::row_source::RowSource;
use crate::value::{MAX_DEPTH, Value};

/// `row_source` is the chunk's own row.
pub fn read(reading: &mut Reading, item: &Value, row_source: RowSource) -> Result<()> {
    let place = row_source.place_of(reading.loader.file_name(), 0, 1).at_field("item");
    let refuse = |cause: String| {
        Error::Data(
            place.clone(),
            format!(
                "is not one agent's episode as RLlib records it: {cause}. Record the log in columns, with output_write_episodes=False."
            ),
        )
    };
    let Value::Bytes(bytes) = item else { return Err(refuse("it is not msgpack".into())) };
    // The library counts each level of nesting twice.
    let chunk = rmpv::decode::read_value_with_max_depth(&mut &bytes[..], 2 * MAX_DEPTH);
    let chunk = chunk.map_err(|cause| refuse(cause.to_string()))?;
    if !reading.loader.builder.has_steps() {
        reading.loader.builder.findings.extend(limits(&chunk["_action_space"]));
    }
    reading.steps(
        fields(&chunk).map_err(refuse)?,
        None,
        None,
        RowSource::line(u64::from(row_source.before) + 1),
    )
}

fn fields(chunk: &Packed) -> std::result::Result<Fields, String> {
    let buffer = |buffer: &Packed| {
        let lookback = buffer["lookback"].as_u64().ok_or("a buffer is missing")?;
        Ok::<_, String>(convert(&buffer["data"])?.rows(lookback as usize..usize::MAX))
    };
    let (mut fields, rewards) = (Fields::default(), buffer(&chunk["rewards"])?);
    let (rows, started) =
        (rows_of(&rewards).unwrap_or(0), convert(&chunk["t_started"])?.number().unwrap_or(0.0));
    fields.set(Field::Rewards, rewards);
    fields.set(Field::Actions, buffer(&chunk["actions"])?);
    fields.set_states(&buffer(&chunk["observations"])?);
    fields.set(Field::EpsId, Value::List(vec![convert(&chunk["id_"])?; rows]));
    fields.set(Field::T, Value::column((0..rows).map(|row| started + row as f64)));
    for (field, key) in [(Field::Terminateds, "is_terminated"), (Field::Truncateds, "is_truncated")] {
        fields.set_end(field, rows, convert(&chunk[key])?.number() == Some(1.0));
    }
    if let Ok(log_probs) = buffer(&chunk["extra_model_outputs"]["action_logp"]) {
        fields.set(Field::ActionLogp, log_probs);
    }
    Ok(fields)
}

fn convert(packed: &Packed) -> std::result::Result<Value, String> {
    Ok(match packed {
        Packed::Boolean(value) => Value::Int((*value).into()),
        Packed::Integer(value) => {
            Value::Int(value.as_i64().map(i128::from).or(value.as_u64().map(i128::from)).unwrap_or(0))
        }
        Packed::F32(value) => Value::Float((*value).into()),
        Packed::F64(value) => Value::Float(*value),
        Packed::String(text) => Value::Text(text.as_str().unwrap_or_default().to_owned()),
        Packed::Array(items) => {
            Value::List(items.iter().map(convert).collect::<std::result::Result<_, _>>()?)
        }
        Packed::Map(entries) if entries.iter().any(|(key, _)| matches!(key, Packed::Binary(_))) => {
            return array(entries);
        }
        Packed::Map(entries) => {
            let entry = |(key, value): &(Packed, Packed)| {
                Ok((key.as_str().map_or_else(|| key.to_string(), str::to_owned), convert(value)?))
            };
            Value::Dict(entries.iter().map(entry).collect::<std::result::Result<_, String>>()?)
        }
        Packed::Nil | Packed::Binary(_) | Packed::Ext(..) => Value::Null,
    })
}

/// A numpy value is a map with binary keys.
fn array(entries: &[(Packed, Packed)]) -> std::result::Result<Value, String> {
    let get =
        |name: &[u8]| entries.iter().find(|(key, _)| key.as_slice() == Some(name)).map(|(_, value)| value);
    let dtype = Dtype::described(get(b"type").and_then(Packed::as_str).ok_or(MALFORMED)?)?;
    let sizes = get(b"shape").and_then(Packed::as_array).into_iter().flatten();
    let shape = sizes.map(|len| len.as_u64().filter(|len| *len < 1 << 30).map(|len| len as usize));
    let shape = shape.collect::<Option<Vec<_>>>().ok_or(MALFORMED)?;
    let data = get(b"data").and_then(Packed::as_slice).filter(|data| !data.is_empty()).ok_or(MALFORMED)?;
    dtype.require_fit(data.len(), &shape)?;
    dtype.decode(data, shape)
}

/// The file states a Box's bounds, but not whether its actions were normalised to them.
fn limits(space: &Packed) -> Option<Finding> {
    let bounds = |key: &str| {
        let (packed, mut bytes) = (STANDARD.decode(space[key].as_str()?).ok()?, Vec::new());
        flate2::read::ZlibDecoder::new(&packed[..]).take(1 << 16).read_to_end(&mut bytes).ok()?;
        let npy = Npy::new(bytes).ok()?;
        let values = one_row(npy.rows(0..npy.shape.first().copied().unwrap_or(1)).ok()?, "", false).values;
        let shown = values.iter().map(|value| (*value as f32).to_string()).collect::<Vec<_>>();
        values.iter().all(|value| value.is_finite()).then_some(shown)
    };
    Some(Finding::note(format!(
        "the log states its action limits. Unless RLlib ran with normalize_actions=False, read it with {}.",
offbeat_policy::wording::joined(&[NORMALIZED_ACTIONS.to_string(), ACTION_LOW.with(&bounds("low")?), ACTION_HIGH.with(&bounds("high")?)]))).settled_by(NORMALIZED_ACTIONS))
}
