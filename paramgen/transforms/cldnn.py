"""The layouts of Intel clDNN's kernel selector, as formulas. `layout` explains the notation."""

DATA = {
    "bf": "b f",
    "fb": "f b",
    "bfyx": "b f y x",
    "yxfb": "y x f b",
    "byxf": "b y x f",
    "fyxb": "f y x b",
    "bfzyx": "b f z y x",
    "brfyx": "b r f y x",
    "bfyx_f16": "b f/16 y x f%16",
    "bs_f_bsv8__af8": "b/8 f^8 b%8",
    "bs_f_bsv16__af8": "b/16 f^8 b%16",
    "bf8_xy16": "b f/8 yx/16 f%8 yx%16",
    "byxf_af32": "b y x f^32",
    "byx8_f4": "b y x^8 f^4",
    "fs_bs_yx_bsv4_fsv32": "f/32 b/4 y x b%4 f%32",
    "b_fs_yx_fsv4": "b f/4 y x f%4",
    "fs_b_yx_fsv32": "f/32 b y x f%32",
}

WEIGHTS = {
    "oi": "o i",
    "io": "i o",
    "oiyx": "o i y x",
    "oyxi": "o y x i",
    "iyxo": "i y x o",
    "yxio": "y x i o",
    "oizyx": "o i z y x",
    "bf_lyx_yx": "b f k l y x",
    "os_iyx_osv16": "o/16 i y x o%16",
    "os_iyx_osv32": "o/32 i y x o%32",
    "os_iyx_osv64": "o/64 i y x o%64",
    "os_iyx_osv16_rotate_180": "o/16 i -y -x o%16",
    "o_i_yx_i16_o16": "o/16 i/16 y x i%16 o%16",
    "os_i_osv16": "o/16 i o%16",
    "os_i_osv8__ai8": "o/8 i^8 o%8",
    "os_i_osv16__ai8": "o/16 i^8 o%16",
    "i_yxs_os_yxsv2_osv16": "i yx/2 o/16 yx%2 o%16",
    "iy_xs_os_xsv2_osv16__ao32": "i y x/2! o/16^32 x%2 o%16",
    "iy_xs_os_xsv2_osv8__ao32": "i y x/2! o/8^32 x%2 o%8",
    "os_is_yx_isa8_osv8_isv4": "o/8 i/32 y x i/4%8 o%8 i%4",
    "os_is_yx_isa8_osv8_isv4_swizzled_by_4": "o/32 o%4 i/32 y x i/4%8 o/4%8 i%4",
    "is_o_yx_isv32": "i/32 o y x i%32",
    "is_o32_yx_isv32_swizzled_by_4": "i/32 o/32 o%4 o/4%8 y x i%32",
    "os_is_y_x8_osv8_isv4": "o/8 i/4 y x^8 o%8 i%4",
    "os_is_y_x8_osv8_isv4_swizzled_by_4": "o/32 o%4 i/4 y x^8 o/4%8 i%4",
    "os_is_yx_osv16_isv4": "o/16 i/4 y x o%16 i%4",
    "image_2d_weights_c4_fyx_b": "o iyx/4 iyx%4",
    "image_2d_weights_c1_b_fyx": "iyx o",
    "winograd_2x3_s1_weights": "x@2 y i o",
    "winograd_2x3_s1_fused_weights": "i o/8 y@2 x o%8",
    "winograd_6x3_s1_fused_weights": "y@6 i o/16 x o%16",
    "image_2d_weights_winograd_6x3_s1_fbxyb": "i o/16 y@6 x o%16",
    "image_2d_weights_winograd_6x3_s1_xfbyb": "y@6 i o/16 x o%16",
}

LEFT_OUT = {
    "winograd_2x3_s1_data": "it holds overlapping tiles of a convolution's input, made at run time",
}

# Letters that name the same axis, in clDNN's data and weights layouts and in oneDNN's.
SYNONYMS = ("bon", "fic", "zd", "yh", "xw")
