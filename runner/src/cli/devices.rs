//! `benchrun devices`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::exit::{Exit, finish};
use crate::base::text;
use crate::device::{Backend, Device};
use crate::worker;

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
    let machine = worker::discover(&args.plugin, &[], false)?;
    if args.json {
        return finish(machine.backends.iter().map(as_json).collect::<Value>());
    }
    let entries = machine.backends.iter().flat_map(|backend| match &backend.devices {
        Ok(devices) => {
            let advice = Some(&backend.advice).filter(|advice| !advice.is_empty());
            let advice = advice.map(|advice| text::paragraph(&format!("note: {advice}"), 4));
            devices.iter().map(|device| describe(device)).chain(advice).collect()
        }
        Err(reason) => {
            let name = text::printable(&backend.name);
            vec![format!("{name}  unavailable\n{}", text::paragraph(reason, 4))]
        }
    });
    finish(text::join(entries, "\n"))
}

fn describe(device: &Device) -> String {
    let facts = &device.facts;
    let [memory, cache] = [facts.memory_bytes, facts.cache_bytes].map(text::bytes);
    let mut details = vec![text::count(facts.compute_units as usize, "compute unit")];
    details.push(format!("{memory} of memory"));
    details.extend((facts.cache_bytes > 0).then(|| format!("{cache} of cache")));
    details.extend(facts.features.iter().cloned());
    details.extend(facts.simulated.then(|| "simulated, so never timed".into()));
    let heading = text::paragraph(&format!("{}  {}", device.id, facts.name), 0);
    [heading, text::paragraph(&details.join(", "), 4), text::paragraph(&facts.driver, 4)].join("\n")
}

fn as_json(backend: &Backend) -> Value {
    let devices = backend.devices.iter().flatten().map(|device| {
        let mut facts = json!(device.facts);
        facts["device_id"] = json!(device.id);
        facts
    });
    json!({
        "backend": backend.name,
        "plugin": backend.plugin.to_string(),
        "available": backend.devices.is_ok(),
        "reason": backend.devices.as_ref().err(),
        "advice": Some(&backend.advice).filter(|advice| !advice.is_empty()),
        "devices": devices.collect::<Value>(),
    })
}
