//! NumPy's format for one array.

use std::io::{self, Read, Write};

use npyz::{DType, Endianness, NpyHeader, TypeChar, WriteOptions, WriterBuilder};
use tcomp_runtime::Order;

use super::{Stored, invalid};
use crate::{ScalarType, Tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header that NumPy itself reads by default.
const MAX_HEADER: usize = 10_000;

fn type_char(element: ScalarType) -> Option<TypeChar> {
    match element {
        ScalarType::Bool => Some(TypeChar::Bool),
        ScalarType::Bf16 => None,
        _ if element.is_complex() => Some(TypeChar::Complex),
        _ if element.is_float() => Some(TypeChar::Float),
        _ if element.is_signed() => Some(TypeChar::Int),
        _ => Some(TypeChar::Uint),
    }
}

/// Reads an array from a stream that is at most `length` bytes long.
pub fn read(reader: &mut dyn Read, length: u64) -> io::Result<Tensor> {
    let mut reader = reader.take(length);
    let header = read_header(&mut reader).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it is cut short within its header"),
        _ => cause,
    })?;
    let unsupported = || invalid(format_args!("tcomp has no element type like NumPy's {}", header.dtype().descr()));
    let DType::Plain(dtype) = header.dtype() else { return Err(unsupported()) };
    let fits = |element: &ScalarType| {
        type_char(*element) == Some(dtype.type_char()) && element.bytes() as u64 == dtype.size_field()
    };
    let stored = Stored {
        element: ScalarType::ALL.into_iter().find(fits).ok_or_else(unsupported)?,
        shape: header.shape().iter().map(|&extent| extent as usize).collect(),
        order: if header.order() == npyz::Order::Fortran { Order::ColumnMajor } else { Order::RowMajor },
        big_endian: dtype.endianness() == Endianness::Big,
    };
    let available = reader.limit();
    stored.read(&mut reader, available)
}

/// npyz bounds neither a header's length nor its nesting, so both are checked before it sees the bytes.
fn read_header(reader: &mut dyn Read) -> io::Result<NpyHeader> {
    let mut start = [0; 8];
    reader.read_exact(&mut start)?;
    if !start.starts_with(MAGIC) {
        return Err(invalid("it is not in NumPy's .npy format"));
    }
    // Version 1 gives the header's length in two bytes, and later versions in four.
    let width = if start[MAGIC.len()] == 1 { 2 } else { 4 };
    let mut length = [0; 4];
    reader.read_exact(&mut length[..width])?;
    let text_length = u32::from_le_bytes(length) as usize;
    if text_length > MAX_HEADER {
        return Err(invalid(format_args!("its header claims {text_length} bytes, and the limit is {MAX_HEADER}")));
    }
    let mut text = vec![0; text_length];
    reader.read_exact(&mut text)?;
    // One brace opens the dictionary, and one parenthesis the shape.
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(invalid("it does not hold an array of plain numbers"));
    }
    NpyHeader::from_reader(start.chain(&length[..width]).chain(&text[..]))
}

pub fn write(writer: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let element = tensor.element();
    let kind = type_char(element).ok_or_else(|| invalid(format_args!("NumPy has no {element}")))?;
    let endianness = if element.bytes() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let dtype = format!("{endianness}{kind}{}", element.bytes()).parse().map_err(invalid)?;
    let shape: Vec<u64> = tensor.shape().iter().map(|&extent| extent as u64).collect();
    let order = if tensor.order() == Order::ColumnMajor { npyz::Order::Fortran } else { npyz::Order::C };
    let options = WriteOptions::new_header_only().dtype(DType::Plain(dtype)).shape(&shape).order(order);
    options.writer(writer).write_header_only()?.write_all(tensor.bytes())
}
