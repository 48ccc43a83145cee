//! `benchrun devices`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::exit::{Exit, finish};
use crate::base::text;
use crate::device::{Backend, Device, Machine};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Load another plugin; BENCHRUN_PLUGIN_PATH lists folders of them
    #[arg(long, value_name = "PATH")]
    plugin: Vec<PathBuf>,
}

pub fn main(args: &Args) -> Exit {
    let machine = Machine::discover(&args.plugin, &[], false)?;
    if args.json {
        return finish(machine.backends.iter().map(as_json).collect::<Value>());
    }
    let entries = machine.backends.iter().flat_map(|backend| match &backend.devices {
        Ok(devices) => devices.iter().map(|device| describe(device)).collect(),
        Err(reason) => vec![format!(
            "{}  unavailable\n{}",
            text::printable(&backend.name),
            text::paragraph(reason, 4)
        )],
    });
    finish(text::join(entries, "\n"))
}

fn describe(device: &Device) -> String {
    let facts = &device.facts;
    let mut details = vec![
        text::count(facts.compute_units as usize, "compute unit"),
        format!("{} of memory", text::bytes(facts.memory_bytes)),
    ];
    details.extend(
        (facts.cache_bytes > 0).then(|| format!("{} of cache", text::bytes(facts.cache_bytes))),
    );
    details.extend(facts.features.iter().cloned());
    details.extend(facts.simulated.then(|| "simulated, so never timed".into()));
    let lines = [
        text::paragraph(&format!("{}  {}", device.id, facts.name), 0),
        text::paragraph(&details.join(", "), 4),
        text::paragraph(&facts.driver, 4),
    ];
    lines.join("\n")
}

fn as_json(backend: &Backend) -> Value {
    let devices = backend.devices.iter().flatten().map(|device| {
        let mut facts = json!(device.facts);
        facts["device_id"] = json!(device.id);
        facts
    });
    json!({
        "backend": backend.name,
        "plugin": backend.origin.to_string(),
        "available": backend.devices.is_ok(),
        "reason": backend.devices.as_ref().err(),
        "devices": devices.collect::<Value>(),
    })
}
