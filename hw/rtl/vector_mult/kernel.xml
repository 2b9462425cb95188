<?xml version="1.0" encoding="UTF-8"?>
<root versionMajor="1" versionMinor="6">
  <kernel name="krnl_VectorMult" language="ip_c" vlnv="xclhost:kernel:krnl_VectorMult:1.0" attributes=""
          preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true" hwControlProtocol="ap_ctrl_hs">
    <ports>
      <port name="s_axi_control" mode="slave" range="0x1000" dataWidth="32" portType="addressable" base="0x0"/>
      <port name="m_axi_gmem0" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="512" portType="addressable" base="0x0"/>
      <port name="m_axi_gmem1" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="512" portType="addressable" base="0x0"/>
    </ports>
    <args>
      <arg name="in1" addressQualifier="1" id="0" port="m_axi_gmem0" size="0x8" offset="0x10" hostOffset="0x0" hostSize="0x8" type="const unsigned int*"/>
      <arg name="in2" addressQualifier="1" id="1" port="m_axi_gmem1" size="0x8" offset="0x1C" hostOffset="0x0" hostSize="0x8" type="const unsigned int*"/>
      <arg name="out" addressQualifier="1" id="2" port="m_axi_gmem0" size="0x8" offset="0x28" hostOffset="0x0" hostSize="0x8" type="unsigned int*"/>
      <arg name="size" addressQualifier="0" id="3" port="s_axi_control" size="0x4" offset="0x34" hostOffset="0x0" hostSize="0x4" type="unsigned int"/>
    </args>
  </kernel>
</root>
