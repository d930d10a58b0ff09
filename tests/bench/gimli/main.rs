//! gimli FILE: reads an address from each line of standard input, and prints its frames as
//! llvm-symbolizer does, with the addr2line crate.
use addr2line::{Loader, Location};
use std::error::Error;
use std::io::{stdin, stdout, BufWriter, Write};

fn print_frame(out: &mut impl Write, name: &str, place: Option<Location>) -> std::io::Result<()> {
    let Some(Location { file: Some(file), line, column }) = place else {
        return writeln!(out, "{name}\n??:0:0");
    };
    writeln!(out, "{name}\n{file}:{}:{}", line.unwrap_or(0), column.unwrap_or(0))
}

fn main() -> Result<(), Box<dyn Error>> {
    let module = Loader::new(std::env::args_os().nth(1).ok_or("usage: gimli FILE")?)?;
    let mut out = BufWriter::new(stdout().lock());
    for line in stdin().lines() {
        let address = u64::from_str_radix(line?.trim_start_matches("0x"), 16)?;
        let mut frames = module.find_frames(address)?;
        let mut is_known = false;
        while let Some(frame) = frames.next()? {
            let name = frame.function.as_ref().map(|name| name.demangle()).transpose()?;
            print_frame(&mut out, name.as_deref().unwrap_or("??"), frame.location)?;
            is_known = true;
        }
        if !is_known {
            print_frame(&mut out, "??", None)?;
        }
        writeln!(out)?;
    }
    out.flush()?;
    // Freeing what was read would only add to the time.
    std::mem::forget(module);
    Ok(())
}
