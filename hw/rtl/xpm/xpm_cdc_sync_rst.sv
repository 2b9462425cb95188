// A model of AMD's synchroniser for a reset.
module xpm_cdc_sync_rst #(
    parameter DEST_SYNC_FF = 4, INIT = 1,
    // The model ignores these. They only guide synthesis, or turn on features that it always has.
    // verilator lint_off UNUSEDPARAM
    parameter INIT_SYNC_FF = 0, SIM_ASSERT_CHK = 0
    // verilator lint_on UNUSEDPARAM
) (
    input  logic src_rst, dest_clk,
    output logic dest_rst
);
  xclhost_delay #(1, DEST_SYNC_FF, INIT != 0) destination (dest_clk, src_rst, dest_rst);
endmodule
