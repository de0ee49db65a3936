//! What the JSON files beside a checkpoint say about its quantisation.

use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use crate::error::{Result, error};
use crate::formats::blob::Blob;
use crate::formats::{limits, naming, place};

/// Each file that may hold the settings, where in it they may be, and the method of a file that names none.
const FILES: [(&str, &[&str], Option<&str>); 3] = [
    (
        "config.json",
        &["/quantization", "/quantization_config", "/text_config/quantization_config", "/compression_config"],
        None,
    ),
    ("quantize_config.json", &[""], Some("gptq")),
    ("quant_config.json", &[""], Some("awq")),
];

#[derive(Default)]
pub struct Config {
    /// `quant_method`, in lower case.
    pub method: Option<String>,
    pub settings: Value,
}

impl Config {
    /// The settings for the checkpoint at `path`, which is a file or a folder. There may be none.
    pub fn beside(path: &Path) -> Result<Self> {
        let folder = if place::is_folder(path) { path } else { path.parent().unwrap_or(path) };
        for (name, places, usual) in FILES {
            let path = folder.join(name);
            if !place::exists(&path)? {
                continue;
            }
            let json = naming(Path::new(name), || read_json(&path))?;
            if let Some(settings) = places.iter().find_map(|place| json.pointer(place).filter(|it| it.is_object())) {
                return Ok(Self::of(settings.clone(), usual));
            }
        }
        Ok(Self::default())
    }

    pub fn of(settings: Value, usual_method: Option<&str>) -> Self {
        Self { method: settings["quant_method"].as_str().or(usual_method).map(str::to_lowercase), settings }
    }

    pub fn is_absent(&self) -> bool {
        self.settings.is_null()
    }

    /// The first of the settings `keys` that is text, in lower case.
    pub fn text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.settings[key].as_str()).map(str::to_lowercase)
    }

    /// The numbers at `pointers`, in the settings and in those of each group of layers.
    pub fn numbers(&self, pointers: &[&str]) -> Vec<usize> {
        let groups = self.settings["config_groups"].as_object().into_iter().flat_map(|groups| groups.values());
        let places = groups.map(|group| &group["weights"]).chain([&self.settings]).cartesian_product(pointers);
        places.filter_map(|(settings, pointer)| number(settings.pointer(pointer)?)).collect()
    }

    /// How many rows, and how many columns, may share a scale.
    pub fn group_sizes(&self) -> [Vec<usize>; 2] {
        [
            self.numbers(&["/weight_block_size/0", "/block_structure/0"]),
            self.numbers(&["/weight_block_size/1", "/block_structure/1", "/group_size", "/q_group_size"]),
        ]
    }
}

pub fn number(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}

fn read_json(path: &Path) -> Result<Value> {
    let file = Blob::open(path)?;
    limits::check_header_size(file.len())?;
    let bytes = file.read()?;
    limits::check_text(&bytes)?;
    // Python writes these words, which JSON lacks, for floats that are not finite.
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("Infinity", "1").replace("NaN", "1");
    serde_json::from_str(&text).map_err(|cause| error!("its JSON is cut short or damaged: {cause}"))
}
