//! This module reads an entry's parameters from PTX. The driver checks no launch arguments, and
//! before CUDA 12.4 cannot even give their sizes.

use benchrun_api::{Parameter, ParameterKind, Type};

/// Returns the parameters of the entry with this mangled name, or what is wrong with the entry.
pub fn parameters(ptx: &str, symbol: &str) -> Result<Vec<Parameter>, String> {
    let list = ptx
        .split(".entry")
        .skip(1)
        .find_map(|rest| rest.trim_start().strip_prefix(symbol)?.trim_start().strip_prefix('('))
        .and_then(|rest| Some(rest.split_once(')')?.0))
        .ok_or("is not a __global__ function; check the launch's `entry`")?;
    let declarations = list.split(',').filter(|text| !text.trim().is_empty());
    let parse = |(index, text)| {
        parameter(text).ok_or_else(|| {
            format!(
                "takes a struct or vector as parameter {}; pass numbers and pointers",
                index + 1
            )
        })
    };
    declarations.enumerate().map(parse).collect()
}

fn parameter(declaration: &str) -> Option<Parameter> {
    if declaration.contains('[') {
        return None;
    }
    let mut words = declaration.split_whitespace();
    // Only the targets from sm_100 on mark pointers.
    if words.clone().any(|word| word.starts_with(".ptr")) {
        return Some(Parameter { name: String::new(), kind: ParameterKind::Pointer, ty: None });
    }
    let (kind, ty) = words.find_map(|word| match word {
        ".f32" => Some((ParameterKind::Value, Type::F32)),
        ".f64" => Some((ParameterKind::Value, Type::F64)),
        ".u8" | ".s8" | ".b8" => Some((ParameterKind::Bits, Type::U8)),
        ".u16" | ".s16" | ".b16" => Some((ParameterKind::Bits, Type::U16)),
        ".u32" | ".s32" | ".b32" => Some((ParameterKind::Bits, Type::U32)),
        ".u64" | ".s64" | ".b64" => Some((ParameterKind::Bits, Type::U64)),
        _ => None,
    })?;
    Some(Parameter { name: String::new(), kind, ty: Some(ty) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use ParameterKind::*;

    const PTX: &str = "\
        .visible .entry sum_all(\n\t.param .align 4 .b8 sum_all_param_0[8]\n)\n{\n}\n\
        .weak .entry none()\n{\n}\n\
        .visible .entry sum(\n\t.param .u64 .ptr .align 1 sum_param_0,\n\t.param .u64 sum_param_1,\n\
        \t.param .u8 sum_param_2,\n\t.param .f32 sum_param_3\n)\n.maxntid 128, 1, 1\n{\n}\n";

    #[test]
    fn reads_the_entry_of_exactly_that_name() {
        let found = parameters(PTX, "sum").unwrap();
        let found: Vec<_> = found.iter().map(|parameter| (parameter.kind, parameter.ty)).collect();
        let [long, byte, float] = [Type::U64, Type::U8, Type::F32].map(Some);
        assert_eq!(found, [(Pointer, None), (Bits, long), (Bits, byte), (Value, float)]);
        assert!(parameters(PTX, "none").unwrap().is_empty());
        assert!(parameters(PTX, "sum_all").unwrap_err().contains("struct"));
        assert!(parameters(PTX, "su").unwrap_err().contains("__global__"));
    }

    #[test]
    fn text_cut_anywhere_gives_all_parameters_or_an_error() {
        for end in 0..PTX.len() {
            assert!(parameters(&PTX[..end], "sum").ok().is_none_or(|found| found.len() == 4));
        }
    }
}
