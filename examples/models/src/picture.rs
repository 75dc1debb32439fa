//! Prepares a picture as timm does for evaluation: scaled, cropped to its centre and normalised.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{ImageReader, RgbImage};
use ndarray::Array4;
use serde_json::{Value, from_value};

/// A picture that is longer than this many times its width is refused, since all of it is scaled before it is cropped.
const MOST_ELONGATED: u32 = 100;

/// How a model wants its input.
pub struct Preparation {
    /// The side of the square that the model sees.
    side: u32,
    /// The shorter side of the picture, before that square is cut from it.
    scaled_side: u32,
    mean: [f32; 3],
    deviation: [f32; 3],
}

impl Preparation {
    /// Reads timm's `config.json`.
    pub fn from_config(config: &Value) -> Result<Preparation> {
        let config = &config["pretrained_cfg"];
        let wrong = |key: &str| format!("config.json has no usable pretrained_cfg.{key}");
        let [_, side, _]: [u16; 3] = from_value(config["input_size"].clone()).with_context(|| wrong("input_size"))?;
        let kept = config["crop_pct"].as_f64().filter(|kept| (0.1..=1.0).contains(kept));
        let colours = |key| from_value(config[key].clone()).with_context(|| wrong(key));
        let is_supported = config["interpolation"] == "bicubic" && config["crop_mode"] == "center";
        ensure!(is_supported, "config.json asks for other than bicubic scaling and a central crop");
        Ok(Preparation {
            side: side.into(),
            scaled_side: (f64::from(side) / kept.with_context(|| wrong("crop_pct"))?) as u32,
            mean: colours("mean")?,
            deviation: colours("std")?,
        })
    }

    /// Reads a JPEG or PNG file as a batch of one, with its channels last.
    pub fn read(&self, path: &Path) -> Result<Array4<f32>> {
        let picture = self.scaled(path).with_context(|| format!("cannot read {}", path.display()))?;
        let margin = |length: u32| (f64::from(length - self.side) / 2.0).round_ties_even() as u32;
        let (left, top, side) = (margin(picture.width()), margin(picture.height()), self.side as usize);
        Ok(Array4::from_shape_fn((1, side, side, 3), |(_, y, x, colour)| {
            let level = f32::from(picture[(left + x as u32, top + y as u32)][colour]) / 255.0;
            (level - self.mean[colour]) / self.deviation[colour]
        }))
    }

    fn scaled(&self, path: &Path) -> Result<RgbImage> {
        let picture = ImageReader::open(path)?.with_guessed_format()?.decode()?.into_rgb8();
        let (width, height) = picture.dimensions();
        let shorter = width.min(height);
        ensure!(width.max(height) / MOST_ELONGATED < shorter, "at {width} by {height} pixels, it is too narrow");
        let scale = |length: u32| (u64::from(length) * u64::from(self.scaled_side) / u64::from(shorter)) as u32;
        // Pillow's bicubic filter is Catmull-Rom.
        Ok(imageops::resize(&picture, scale(width), scale(height), FilterType::CatmullRom))
    }
}
