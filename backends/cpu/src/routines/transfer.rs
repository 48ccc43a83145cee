//! Every plugin has these routines, which fill and copy buffers.

use benchrun_api::Result;

use super::checks::require;
use crate::element::Element;
use crate::simd::vectorize;
use crate::team::Team;

pub fn fill<T: Element>(team: &Team, buffer: &mut [T], value: T) -> Result<()> {
    team.even(buffer.len(), size_of::<T>())
        .write(buffer, |_, part| vectorize!(team.simd, |_| part.fill(value)));
    Ok(())
}

pub fn copy<T: Element>(team: &Team, destination: &mut [T], source: &[T]) -> Result<()> {
    require(source.len() >= destination.len(), "a copy's source is shorter than its destination")?;
    copy_bytes(team, bytemuck::cast_slice_mut(destination), bytemuck::cast_slice(source));
    Ok(())
}

fn copy_bytes(team: &Team, destination: &mut [u8], source: &[u8]) {
    team.even(destination.len(), 2)
        .write(destination, |range, part| part.copy_from_slice(&source[range]));
}
