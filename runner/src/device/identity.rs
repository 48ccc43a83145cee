//! Finds a device again in another process, where its plugin may list the devices in another order.

use serde::{Deserialize, Serialize};

use super::DeviceFacts;
use crate::base::outcome::{Attempt, Status};
use crate::base::text;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DeviceIdentity {
    name: String,
    driver: String,
    compute_units: u64,
    /// This many devices before it in the list have the same facts. The ABI has nothing else that
    /// tells them apart.
    earlier_twins: usize,
}

impl DeviceIdentity {
    pub fn of(devices: &[DeviceFacts], index: usize) -> Self {
        let DeviceFacts { name, driver, compute_units, .. } = devices[index].clone();
        let first = Self { name, driver, compute_units, earlier_twins: 0 };
        Self { earlier_twins: first.twins_among(&devices[..index]).count(), ..first }
    }

    fn twins_among(&self, devices: &[DeviceFacts]) -> impl Iterator<Item = usize> {
        (0..devices.len()).filter(|&index| {
            let DeviceFacts { name, driver, compute_units, .. } = &devices[index];
            (name, driver, *compute_units) == (&self.name, &self.driver, self.compute_units)
        })
    }

    /// Returns the device's index in this process's list.
    pub fn find_among(&self, devices: &[DeviceFacts]) -> Attempt<usize> {
        self.twins_among(devices).nth(self.earlier_twins).ok_or_else(|| {
            let describe = |it: &DeviceFacts| format!("{} ({})", it.name, it.driver);
            let others = text::join(devices.iter().map(describe), ", ");
            let others = if devices.is_empty() { "no device" } else { &others };
            Status::Error.because(format!(
                "the device {} ({}) has gone since the run began; its plugin now lists {others}",
                self.name, self.driver
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn devices(names: &str) -> Vec<DeviceFacts> {
        names.chars().map(|name| DeviceFacts { name: name.into(), ..Default::default() }).collect()
    }

    #[test]
    fn a_device_is_found_in_another_order_and_twins_stay_apart() {
        let find =
            |index, now| DeviceIdentity::of(&devices("ABA"), index).find_among(&devices(now));
        assert_eq!([0, 1, 2].map(|index| find(index, "BAA").unwrap()), [1, 0, 2]);
        assert!(find(2, "AB").unwrap_err().message.contains("has gone"));
    }
}
