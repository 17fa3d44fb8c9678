//! Single instructions with known results, for the simulator's tests and for a GPU to confirm.

/// A kernel, and the value that one of its lanes must store.
pub struct Case {
    /// The statements under test.
    pub statements: &'static str,
    /// A module for sm_80. Its kernel `test` runs as one warp, and takes a pointer to two `u64`
    /// for each lane.
    pub ptx: String,
    /// The `u64` at [`Case::RESULT`].
    pub expected: u64,
}

impl Case {
    /// The `u64` of the kernel's buffer that holds the result: the first of lane 5.
    pub const RESULT: usize = 10;

    /// The number of `u64` in the buffer.
    pub const BUFFER: usize = 64;

    /// Every case.
    pub fn all() -> impl Iterator<Item = Self> {
        let lines = include_str!("ptx_cases.txt")
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(|line| Self::parse(line).unwrap_or_else(|| panic!("malformed case: {line}")))
    }

    fn parse(line: &'static str) -> Option<Self> {
        let (statements, result) = line.split_once(" => ")?;
        let (register, value) = result.split_once(" 0x")?;
        let widen = match register {
            "%d0" => "",
            "%r0" => "cvt.u64.u32 %d0, %r0;",
            "%h0" => "cvt.u64.u16 %d0, %h0;",
            "%p0" => "selp.b64 %d0, 1, 0, %p0;",
            _ => return None,
        };
        let ptx = format!(
            ".version 8.0\n.target sm_80\n.address_size 64
            .visible .entry test(.param .u64 buffer) {{
                .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<4>, %t; .reg .b64 %d<4>, %m;
                mov.u32 %t, %tid.x;
                ld.param.u64 %m, [buffer];
                mad.wide.u32 %m, %t, 16, %m;
                {statements};
                {widen}
                st.u64 [%m], %d0;
            }}"
        );
        Some(Self {
            statements,
            ptx,
            expected: u64::from_str_radix(value, 16).ok()?,
        })
    }
}
