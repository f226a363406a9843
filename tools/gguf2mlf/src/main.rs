//! `hako gguf2mlf` without the agent.

use std::{env, path::PathBuf, process::ExitCode};

use hako_engine::{Conversion, Source};

const USAGE: &str = "usage: gguf2mlf IN.gguf OUT.mlf2";

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    match arguments.as_slice() {
        [flag] if flag == "-h" || flag == "--help" => println!("{USAGE}"),
        [input, output] => {
            let converted = Source::open(input)
                .and_then(|source| Conversion::new(source, None).save(output, &mut |_, _| true));
            if let Err(error) = converted {
                eprintln!("gguf2mlf: {}", error.to_string().replace(char::is_control, " "));
                return ExitCode::FAILURE;
            }
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
