//! An ELF file that libomptarget's CUDA plugin takes for a cubin.
//!
//! The plugin reads only the header and the kernel environments from an image, and hands the rest
//! to the driver. So this one holds just those, and the device code for the simulator.

use crate::Outcome;

use crate::offload::DeviceCode;

const HEADER_SIZE: usize = 64;
const SECTION_HEADER_SIZE: u16 = 64;
const SYMBOL_SIZE: u64 = 24;
const EM_CUDA: u16 = 190;
const EF_CUDA_64BIT_ADDRESS: u32 = 0x400;

/// The compute capability of the image, and of the device that the stand-in driver reports.
pub(crate) const SM: u32 = 80;

/// The offset of the kernel environment's `min threads`, which raises the default block.
const MIN_THREADS: usize = 4;
const AMD_DEFAULT_BLOCK: i32 = 256;

/// The image that a host module must embed for its kernels to run under a [`Simulation`].
///
/// [`Simulation`]: crate::offload::Simulation
pub fn stand_in_image(arch: &str, assembly: &str) -> Outcome<Vec<u8>> {
    stand_in_image_of(&DeviceCode::assemble(arch, assembly)?)
}

/// The [`stand_in_image`] for code that needs no assembler.
pub fn stand_in_image_of(code: &DeviceCode) -> Outcome<Vec<u8>> {
    let device = code.load()?;

    let mut data = (code.0.len() as u64).to_le_bytes().to_vec();
    data.extend(&code.0);
    let (mut names, mut symbols) = (vec![0], vec![0; SYMBOL_SIZE as usize]);
    for global in device
        .program
        .globals()
        .iter()
        .filter(|global| global.name.ends_with("_kernel_environment"))
    {
        let mut bytes = device.memory.read(global.address, global.size)?.to_vec();
        if let Some(field) = bytes
            .get_mut(MIN_THREADS..)
            .and_then(<[u8]>::first_chunk_mut)
            .filter(|_| code.is_amd())
        {
            *field = i32::from_le_bytes(*field)
                .max(AMD_DEFAULT_BLOCK)
                .to_le_bytes();
        }
        data.resize(data.len().next_multiple_of(8), 0);
        symbols.extend((names.len() as u32).to_le_bytes());
        // A global object in section 1.
        symbols.extend([0x11, 0, 1, 0]);
        symbols.extend(
            [data.len(), bytes.len()]
                .map(|n| (n as u64).to_le_bytes())
                .concat(),
        );
        names.extend(global.name.bytes().chain([0]));
        data.extend(bytes);
    }
    Ok(elf(&data, &symbols, &names))
}

/// The device code that [`stand_in_image`] put in an image.
pub(crate) fn code_of(image: &[u8]) -> Outcome<DeviceCode> {
    let code = image.get(HEADER_SIZE..).and_then(|data| {
        let (size, rest) = data.split_first_chunk()?;
        rest.get(..u64::from_le_bytes(*size) as usize)
    });
    Ok(DeviceCode(
        code.ok_or("the image was not made by `stand_in_image`")?
            .into(),
    ))
}

/// The section headers come last, which is how the stand-in driver learns an image's size.
fn elf(data: &[u8], symbols: &[u8], names: &[u8]) -> Vec<u8> {
    let mut file = vec![0; HEADER_SIZE];
    let mut sections = vec![0; SECTION_HEADER_SIZE.into()];
    // PROGBITS, SYMTAB and STRTAB, each with its link, info and entry size.
    for (kind, contents, link, info, entry_size) in [
        (1, data, 0, 0, 0),
        (2, symbols, 3, 1, SYMBOL_SIZE),
        (3, names, 0, 0, 0),
    ] {
        sections.extend([0u32, kind].map(u32::to_le_bytes).concat());
        sections.extend(
            [0, 0, file.len() as u64, contents.len() as u64]
                .map(u64::to_le_bytes)
                .concat(),
        );
        sections.extend([link, info].map(u32::to_le_bytes).concat());
        sections.extend([8, entry_size].map(u64::to_le_bytes).concat());
        file.extend(contents);
        file.resize(file.len().next_multiple_of(8), 0);
    }

    // 64 bits, little-endian, the CUDA ABI in its version 7; an executable.
    let mut header = b"\x7fELF\x02\x01\x01\x33\x07\0\0\0\0\0\0\0".to_vec();
    header.extend([2, EM_CUDA, 1, 0].map(u16::to_le_bytes).concat());
    header.extend([0, 0, file.len() as u64].map(u64::to_le_bytes).concat());
    header.extend((SM | EF_CUDA_64BIT_ADDRESS).to_le_bytes());
    header.extend(
        [HEADER_SIZE as u16, 0, 0, SECTION_HEADER_SIZE, 4, 3]
            .map(u16::to_le_bytes)
            .concat(),
    );
    file[..HEADER_SIZE].copy_from_slice(&header);
    file.extend(sections);
    file
}
