#[repr(C)]
#[derive(Clone, Copy)]
struct paramgen_table { sizes: [u32; 6], pointers: [usize; 7], checks: [u32; 2] }

#[repr(C)]
struct paramgen_tensor {
    name: *const u8,
    data: *const u8,
    dtype: u8,
    ndim: u8,
    nbytes: u32,
    crc32: u32,
    shape: [u32; 10],
    table: *const paramgen_table,
    private: [u32; 2],
}

unsafe extern "C" {
    fn paramgen_open(out: *mut paramgen_table, pack: *const u8, nbytes: usize, schema: u32) -> u8;
    fn paramgen_check_pack(pack: *const paramgen_table) -> u8;
    fn paramgen_get(table: *const paramgen_table, id: u32, out: *mut paramgen_tensor) -> u8;
    fn paramgen_get_part(tensor: *const paramgen_tensor, part: u8, out: *mut paramgen_tensor) -> u8;
    fn paramgen_string(tensor: *const paramgen_tensor, index: u32) -> *const ::core::ffi::c_char;
}

/// One whole set of the manifest's tensors. A method gives `None` only for a forged pack.
#[derive(Clone, Copy)]
pub struct Weights<'a> { table: paramgen_table, pack: &'a [u8] }

impl<'a> Weights<'a> {
    /// Opens a pack where it lies, and checks its schema and every one of its bytes.
    pub fn open(pack: &'a [u8]) -> Result<Self, Status> {
        let mut table = paramgen_table { sizes: [0; 6], pointers: [0; 7], checks: [0; 2] };
        checked(unsafe { paramgen_open(&mut table, pack.as_ptr(), pack.len(), SCHEMA) })?;
        checked(unsafe { paramgen_check_pack(&table) })?;
        Ok(Self { table, pack })
    }

    fn tensor(&self, id: u32, part: Option<u8>) -> Option<paramgen_tensor> {
        let mut found = ::core::mem::MaybeUninit::<paramgen_tensor>::zeroed();
        let tensor = found.as_mut_ptr();
        checked(unsafe { paramgen_get(&self.table, id, tensor) }).ok()?;
        if let Some(part) = part {
            checked(unsafe { paramgen_get_part(tensor, part, tensor) }).ok()?;
        }
        Some(unsafe { found.assume_init() })
    }

    fn bytes(&self, id: u32, part: Option<u8>) -> Option<&'a [u8]> {
        let tensor = self.tensor(id, part).filter(|tensor| !tensor.data.is_null())?;
        Some(unsafe { ::core::slice::from_raw_parts(tensor.data, tensor.nbytes as usize) })
    }

    /// Every type that this is used with is valid for any bits.
    fn typed<T>(&self, id: u32, part: Option<u8>) -> Option<&'a T> {
        let bytes = self.bytes(id, part)?;
        let start = bytes.as_ptr().cast::<T>();
        (bytes.len() == size_of::<T>() && start.is_aligned()).then(|| unsafe { &*start })
    }

    fn string(&self, id: u32, index: usize) -> Option<&'a str> {
        let start = unsafe { paramgen_string(&self.tensor(id, None)?, index.try_into().ok()?) };
        if start.is_null() { None } else { unsafe { ::core::ffi::CStr::from_ptr(start) }.to_str().ok() }
    }
}
