/// A `paramgen_status` other than `PARAMGEN_OK`. paramgen.h lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u8);

fn checked(status: u8) -> Result<(), Status> {
    if status == 0 { Ok(()) } else { Err(Status(status)) }
}
